"""Every table's schema, the settings, the errors and the store."""

"""Every stored table, declared once, in a module for the stage that writes it."""

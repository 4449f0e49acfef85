"""Questions put to a store's published results."""

"""The store: the archive, the outputs and what is published. Only this package changes its files."""

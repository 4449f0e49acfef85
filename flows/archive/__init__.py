"""Takes readings into the archive: which posts it already has, what to call the others, what to erase."""

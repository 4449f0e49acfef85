"""Working out which column of an unknown table is which, from its names and its first rows."""

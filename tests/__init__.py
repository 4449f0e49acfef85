"""A regular package, so that it wins over the one of the same name that a dependency installs."""

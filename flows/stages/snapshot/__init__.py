"""The snapshot stage: crawls, reads the sources into the archive, and cuts that into intervals."""

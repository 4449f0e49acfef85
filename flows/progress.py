"""Progress goes to a logger: the command line shows it on stderr, and Prefect in its run logs."""

import logging

logger = logging.getLogger("influence")

# Lines worth keeping.
info, warn = logger.info, logger.warning
# What is happening now; the next detail replaces it.
detail = logger.debug

"""One module for each format. Each yields frames with whichever RECORDS columns it can fill."""

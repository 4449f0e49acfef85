"""Where posts come from: readers of files and frames, and crawlers."""

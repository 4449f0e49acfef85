"""Reads the sources into batches, and the batches into one partition for each interval."""

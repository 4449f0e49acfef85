"""Crawlers, which leave one file of RECORDS for each day."""

"""Crawlers, which leave one file of RECORDS for each day."""

from flows.sources.crawlers.days import crawl, crawled_files

__all__ = ["crawl", "crawled_files"]

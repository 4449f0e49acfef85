"""The report: one HTML file that holds its data, its scripts and the chart library."""

from flows.report.page import write_report

__all__ = ["write_report"]

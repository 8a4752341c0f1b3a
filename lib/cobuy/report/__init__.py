"""One HTML page about the served run, which works offline."""

from cobuy.report.page import write_report

__all__ = ["write_report"]

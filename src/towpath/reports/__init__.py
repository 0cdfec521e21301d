"""Test reports in, test results out."""

from towpath.reports.reading import read_report

__all__ = ["read_report"]

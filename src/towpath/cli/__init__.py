"""The command line. It turns flags into calls of the public API, and results into text."""

from towpath.cli.main import main

__all__ = ["main"]

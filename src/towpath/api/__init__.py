"""Commands and queries, behind `Project`."""

"""Wording that a terminal, a page and a protocol share."""

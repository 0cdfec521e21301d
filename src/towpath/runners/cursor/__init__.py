"""Attempts on Cursor's cloud agents. Each works on a branch of its own, which is made for it and then deleted."""

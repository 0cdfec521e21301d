"""SQLite: the records and the journal, written in one transaction."""

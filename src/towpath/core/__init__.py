"""The part that decides. Events come in, journal entries and effects go out, and nothing here does I/O."""

"""Where jobs run. On this machine, on Temporal workers, or as Cursor cloud agents."""

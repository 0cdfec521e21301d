"""Git: the repository, pooled worktrees, snapshots, stacking and landing. Every call here blocks."""

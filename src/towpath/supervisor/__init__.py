"""The loop that commits each step and then acts on it, and the way that commands reach it."""

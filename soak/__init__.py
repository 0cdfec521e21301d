"""Long runs that try to break towpath. They take too long for CI: `make soak`, or `python -m soak PART SIZE`."""

"""Keeping a long run's memory flat. It concerns the whole process, so a program that uses the API is left alone."""

import sys

_M_MMAP_THRESHOLD = -3
_LARGE = 512 * 1024


def give_back_large_blocks() -> None:
    """glibc would keep them, for each thread apart, and Python's table of interned names is rebuilt in any thread."""
    if sys.platform == "linux":
        try:
            import ctypes

            ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, _LARGE)
        except (ImportError, AttributeError):  # Another C library, or a Python that was built without ctypes.
            return

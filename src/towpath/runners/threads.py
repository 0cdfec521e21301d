"""The threads in which effects wait for git and for files."""

import resource
from concurrent.futures import ThreadPoolExecutor

_USUAL_STACK = 8 * 2**20
_FEWEST = 8


def thread_pool(wanted: int) -> ThreadPoolExecutor:
    """Under a `ulimit` on memory, a thread's whole stack counts, used or not. Stacks get a quarter of it."""
    stack = max(resource.getrlimit(resource.RLIMIT_STACK)[0], _USUAL_STACK)
    caps = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    affordable = (max(_FEWEST, cap // 4 // stack) for cap in caps if cap != resource.RLIM_INFINITY)
    return ThreadPoolExecutor(min([wanted, *affordable]))

"""A queue for a server's writers, which SQLite lacks.

SQLite makes a waiting writer sleep and try again, for up to 0.1 s at a time, and meanwhile
newer ones overtake it. On a busy machine, that makes the slowest saves wait for seconds.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def turn(folder: Path) -> Iterator[None]:
    """Wait for a turn, which one thread of one process has. The kernel frees it after a kill."""
    import fcntl  # which Windows lacks

    handle = os.open(folder, os.O_RDONLY)  # closing the database's own file would drop its locks
    try:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)

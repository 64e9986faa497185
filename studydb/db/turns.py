"""A queue for a server's writers, which SQLite lacks.

SQLite makes a waiting writer sleep and try again, for up to 0.1 s at a time, and meanwhile
newer ones overtake it. Under load that is most of a slow save's time.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def turn(folder: Path) -> Iterator[None]:
    """One thread of one process at a time. The kernel frees the turn of one that is killed."""
    import fcntl  # which Windows lacks

    handle = os.open(folder, os.O_RDONLY)  # closing the database's own file would drop its locks
    try:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)

"""How hard a server may be asked: less while it is in trouble, and more again after."""

import random
import time

FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.5, 20.0


class Pacer:
    """Sets how many requests may be in flight: one less a failure, and half more a success.

    So the number settles at what a busy server accepts, and stray failures cost little. When
    nothing gets through it falls to one, tried after ever longer pauses.
    """

    def __init__(self, most: int) -> None:
        self._most = most
        self._window = float(most)
        self._pause_s = 0.0
        self._paused_at = self._resume_at = 0.0
        self._down_since: float | None = None

    @property
    def window(self) -> int:
        return int(self._window)

    @property
    def pause_left_s(self) -> float:
        return max(0.0, self._resume_at - time.monotonic())

    @property
    def down_for_s(self) -> float:
        """The time since the first failure after the last whole reply."""
        return 0.0 if self._down_since is None else time.monotonic() - self._down_since

    def note_taken(self) -> None:
        """Count a success at a reply's first token, as its end may be minutes away."""
        self._window = min(self._most, self._window + max(0.5, 1 / self._window))

    def note_reply(self) -> None:
        self._pause_s, self._down_since = 0.0, None

    def note_failure(self, sent_at: float, retry_after_s: float = 0) -> None:
        now = time.monotonic()
        self._window = max(1, self._window - 1)
        self._down_since = self._down_since or now
        self._resume_at = max(self._resume_at, now + retry_after_s)
        if sent_at >= self._paused_at:  # requests that were out together count as one sign
            self._paused_at = now
            self._resume_at = max(self._resume_at, now + self._pause_s * random.uniform(0.7, 1))
            self._pause_s = min(max(FIRST_PAUSE_S, 2 * self._pause_s), LONGEST_PAUSE_S)

import random
import time

import httpx

from ._errors import APIError, ConnectionFailed

FIRST_PAUSE = 0.25
LONGEST_PAUSE = 5.0


class Retry:
    """Paces the tries of one request, for a time that starts at its first failure."""

    def __init__(self, seconds: float, repeatable: bool) -> None:
        self._seconds, self._repeatable = seconds, repeatable
        self.reset()

    def reset(self) -> None:
        self._deadline: float | None = None
        self._pause = FIRST_PAUSE

    def pause_after(self, error: APIError | httpx.TransportError) -> float:
        """Returns the seconds until the next try, or raises if there is to be none."""
        if self._deadline is None:
            self._deadline = time.monotonic() + self._seconds
        # The jitter keeps the clients of one replica from all coming back at once.
        pause = self._pause * random.uniform(0.5, 1)
        if isinstance(error, APIError):
            pause = max(pause, error.retry_after)
            # Only after a 429 is it certain that nothing was done.
            may_pass = error.status == 429 or (self._repeatable and error.status in (502, 503, 504))
        else:
            may_pass = self._repeatable and not isinstance(error, httpx.LocalProtocolError)
        if may_pass and time.monotonic() + pause <= self._deadline:
            self._pause = min(self._pause * 2, LONGEST_PAUSE)
            return pause
        if isinstance(error, APIError):
            raise error
        raise ConnectionFailed(f"the connection to the gateway failed: {error!r}") from error

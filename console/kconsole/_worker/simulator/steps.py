"""The limit on the statements that a batch runs."""

from __future__ import annotations

from collections.abc import Callable

_FIRST_DOUBT = 128
"""A batch is doubted once it has run the limit over this, and again at each doubling."""


class StepLimit:
    """A wide batch under observers takes minutes to reach the limit, and one workgroup alone takes seconds.

    So `try_alone` is given a workgroup of a batch that runs long. It raises if that one reaches the limit.
    """

    def __init__(self, most: int) -> None:
        self.most = most
        self.try_alone: Callable[[int], None] | None = None

    def begin(self) -> None:
        self.taken = 0
        self.checkpoint = self.most // _FIRST_DOUBT
        self._tried: set[int] = set()

    def is_reached(self, workgroup: int) -> bool:
        """Ask past the `checkpoint`, with a workgroup that is still running."""
        if self.taken > self.most:
            return True
        self.checkpoint = min(2 * self.taken, self.most)
        if self.try_alone and workgroup not in self._tried:
            self._tried.add(workgroup)
            self.try_alone(workgroup)
        return False

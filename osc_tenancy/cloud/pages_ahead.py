"""Fetching several pages of Ironic's node list at once.

Ironic gives a page only after a node that exists, so pages normally come one
by one. But Placement knows most nodes' UUIDs, and any of those can start a
page. Such a page is used only once the list has come to its node without a
break. So a wrong or missing guess costs time, and never a node.
"""

import collections
from collections.abc import Callable, Iterable
from concurrent import futures
from typing import Any

from osc_tenancy import errors

# Pages overlap by this share, since some nodes have no provider yet.
_OVERLAP = 0.02


class PagesAhead:
    """Serves one listing, which must be sorted by UUID."""

    def __init__(
        self,
        pool: futures.Executor,
        most_at_once: int,
        likely_nodes: Callable[[], Iterable[str]],
    ) -> None:
        self._pool, self._most = pool, most_at_once
        self._likely_nodes = likely_nodes
        self._markers: collections.deque[str] | None = None
        self._asked: dict[str, futures.Future[Any]] = {}

    def __call__(
        self, page_after: Callable[[str], Any], listed: list[str]
    ) -> Any:
        """Return a page that goes on from these nodes, or None."""
        last = listed[-1]
        if self._markers is None:
            later = sorted(u for u in self._likely_nodes() if u > last)
            stride = max(1, int(len(listed) * (1 - _OVERLAP)))
            self._markers = collections.deque(
                [last, *later[stride - 1 :: stride]]
            )
        while self._markers and len(self._asked) < self._most:
            marker = self._markers.popleft()
            self._asked[marker] = self._pool.submit(page_after, marker)
        reached = {m: page for m, page in self._asked.items() if m <= last}
        for marker in reached:
            del self._asked[marker]
        usable = reached.keys() & listed
        try:
            return reached[max(usable)].result() if usable else None
        except errors.ServiceError as error:
            if error.status != 404:  # Its node has just been deleted.
                raise
            return None

"""Fetching several pages of Ironic's node list at once.

Ironic gives a page only after a node that exists, so pages normally come one
by one. But Placement knows most nodes' UUIDs, and any of those can start a
page, as its marker. Such a page is used only if the previous page includes its
marker, so that no gap is left. A wrong guess costs time, and never a node.
"""

from collections.abc import Callable, Iterable
from concurrent import futures
from typing import Any

from osc_tenancy import errors
from osc_tenancy.cloud import node_list

# Markers are this share less than a page apart. Otherwise a few nodes that
# Placement does not know would push the next marker off the page.
_OVERLAP = 0.02


class PagesAhead:
    """Serves one listing, which must be sorted by UUID."""

    def __init__(
        self, pool: futures.Executor, likely_nodes: Callable[[], Iterable[str]]
    ) -> None:
        self._pool, self._likely_nodes = pool, likely_nodes
        self._asked: dict[str, futures.Future[Any]] = {}

    def __call__(
        self, page_after: node_list.PageAfter, listed: list[str]
    ) -> Any:
        """Return a page that goes on from these nodes, or None."""
        if not listed:
            return self._first(page_after)
        reached = {m: p for m, p in self._asked.items() if m <= listed[-1]}
        for marker in reached:
            del self._asked[marker]
        if not (usable := reached.keys() & listed):
            return None
        # Ironic answers 404 if the page's marker has just been deleted.
        return errors.unless_missing(reached[max(usable)].result)

    def _first(self, page_after: node_list.PageAfter) -> Any:
        first = self._pool.submit(page_after, None)
        likely = sorted(self._likely_nodes())
        stride = self._ask(page_after, likely, node_list.PAGE)
        page = first.result()
        listed = {node['uuid'] for node in page['nodes']}
        known = len(listed.intersection(likely))
        # The first page fell short of the first marker: Ironic's pages are
        # small, or many nodes lack a provider. So choose closer markers.
        if page.get('next') and 0 < known < stride:
            for unwanted in self._asked.values():
                unwanted.cancel()
            self._ask(page_after, likely, known)
        return page

    def _ask(
        self, page_after: node_list.PageAfter, likely: list[str], a_page: int
    ) -> int:
        """Ask for all later pages; return how many nodes apart they begin."""
        stride = max(1, int(a_page * (1 - _OVERLAP)))
        # No page is needed after one that will not be full.
        end = max(0, len(likely) - (a_page - stride))
        markers = likely[stride - 1 : end : stride]
        self._asked = {m: self._pool.submit(page_after, m) for m in markers}
        return stride

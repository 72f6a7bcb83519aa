"""Reading the nodes that changed lately, without listing the fleet.

Ironic sets a node's ``updated_at`` (its stamp) on every write, and can sort
by it.
"""

from __future__ import annotations

from collections.abc import Iterator
import datetime
from typing import Any, NamedTuple

from osc_tenancy.cloud import node_list

# How many of the latest nodes to ask for when few have changed.
SHORTEST_PAGE = 10
# A page that does not reach far enough is followed by one this much longer.
_GROWTH = 3


class Changes(NamedTuple):
    nodes: list[dict[str, Any]]
    # How many nodes the next reading should ask for.
    depth: int


def since(
    get: node_list.Get, cutoff: float, first: int, budget: int
) -> Changes | None:
    """Return all nodes stamped at or after a time, and perhaps some others.

    Ask for the ``first`` so many of the latest nodes, and then for longer
    pages, until all the pages add up to ``budget`` nodes.

    Return None if no one page can be shown to have them all. A second page
    would not help: a node that is written again between two pages moves to the
    first, and so appears on neither.
    """
    too_few = 0
    for depth in _depths(first, budget):
        # Ironic shows a stamp only with all of a node's fields. A long page of
        # those is slow, so there only the last node's stamp is fetched.
        whole = depth <= SHORTEST_PAGE
        nodes, more = node_list.last_updated(get, depth, whole)
        if not more:
            return Changes(nodes, depth)
        # If the last node was written since the page was read, its new stamp
        # is past the cutoff, which only makes this look further.
        last = nodes[-1] if whole else _in_full(get, nodes[-1])
        if _is_before(get, last, cutoff):
            if too_few:
                depth = _enough(get, nodes, cutoff, too_few)
            return Changes(nodes, depth)
        if len(nodes) < depth:
            # Ironic's [api]max_limit allows no longer page.
            break
        too_few = depth
    return None


def spans_projects(nodes: list[dict[str, Any]]) -> bool:
    """Return whether only a login that sees every node could get this page.

    Any other login gets just the nodes that its one project owns or leases.
    """
    # The database may ignore case, trailing spaces and accents in that match.
    projects = [
        {name.strip().lower() for name in (n['owner'], n['lessee']) if name}
        for n in nodes
    ]
    plain = all(name.isascii() for names in projects for name in names)
    return bool(projects) and plain and not set.intersection(*projects)


def _depths(depth: int, budget: int) -> Iterator[int]:
    while True:
        yield depth
        budget -= depth
        longer = depth * _GROWTH
        # A page of over half the longest saves too little to be worth a try.
        if longer * 2 > (longest := min(budget, node_list.PAGE)):
            longer = longest
        if longer <= depth:
            return
        depth = longer


def _enough(
    get: node_list.Get,
    nodes: list[dict[str, Any]],
    cutoff: float,
    too_few: int,
) -> int:
    """Bisect a page that reached far enough, for a shorter one that would.

    Every request pays for each node of the page, so that is soon worth it.
    The answer is only a guess, since each reading checks its own page.
    """
    enough = len(nodes)
    while enough - too_few > max(too_few // 20, 5):
        middle = (too_few + enough) // 2
        if _is_before(get, _in_full(get, nodes[middle - 1]), cutoff):
            enough = middle
        else:
            too_few = middle
    # Leave room for a few more changes.
    return min(enough + enough // 10, len(nodes))


def _in_full(
    get: node_list.Get, node: dict[str, Any]
) -> dict[str, Any] | None:
    return node_list.one_node(get, node['uuid'])


def _is_before(
    get: node_list.Get, node: dict[str, Any] | None, cutoff: float
) -> bool:
    if node is None:
        return False
    if node['updated_at'] is None:
        # MariaDB and SQLite count a node that was never written as the oldest.
        # PostgreSQL counts it as the newest, so changes could follow it.
        oldest = node_list.first_updated(get)
        return oldest is not None and oldest['updated_at'] is None
    stamp = datetime.datetime.fromisoformat(node['updated_at'])
    # A stamp without a zone would be taken for local time.
    return stamp.tzinfo is not None and stamp.timestamp() < cutoff

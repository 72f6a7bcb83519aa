"""Reading the nodes that changed lately, without listing the fleet.

Ironic sets a node's ``updated_at`` (its stamp) on every write, and can sort
by it.
"""

from __future__ import annotations

import datetime
from typing import Any, NamedTuple

from osc_tenancy.cloud import node_list

# How many of the latest nodes to ask for, until the page reaches far enough.
_DEPTHS = 10, 25, 60, 150, 300, 600, 1000


class Changes(NamedTuple):
    nodes: list[dict[str, Any]]
    # How many nodes had to be asked for. The next reading starts with that.
    depth: int


def since(get: node_list.Get, cutoff: float, least: int) -> Changes | None:
    """Return all nodes stamped at or after a time, and perhaps some others.

    Return None if one page cannot be shown to have them all. A second page
    would not help: a node that is written again between two pages moves to the
    first, and so appears on neither.
    """
    for depth in (each for each in _DEPTHS if each >= least):
        # Ironic shows a stamp only with all of a node's fields. A long page of
        # those is slow, so there only the last node's stamp is fetched.
        whole = depth == _DEPTHS[0]
        nodes, more = node_list.last_updated(get, depth, whole)
        if not more:
            return Changes(nodes, depth)
        # If the last node was written since the page was read, its new stamp
        # is past the cutoff, which only makes this look further.
        last = nodes[-1]
        if _is_before(
            get,
            last if whole else node_list.one_node(get, last['uuid']),
            cutoff,
        ):
            return Changes(nodes, depth)
        if len(nodes) < depth:
            # Ironic's [api]max_limit allows no longer page.
            break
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

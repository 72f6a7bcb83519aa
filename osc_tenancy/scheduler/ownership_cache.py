"""A scheduler worker's copy of each node's owner and lessee.

This runs inside nova-scheduler, so it imports no client library.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
import functools
import threading
import time
from typing import Any, NamedTuple, Protocol

from osc_tenancy import errors
from osc_tenancy.cloud import node_list
from osc_tenancy.scheduler import changes

# Up to this many nodes are fetched one by one, which is cheaper than a list.
_FEW = 20
# Up to this many free nodes, listing them is as fast as reading the changes.
_SMALL_FLEET = 32
# The search for changes may read one node for every so many free ones. If it
# fails, the listing that follows it is then little dearer than any other.
_FREE_NODES_PER_CHANGE = 4
# For this long after Ironic fails, look-ups fail without asking it. Waiting
# for it would tie up the scheduler's threads, which VM requests need too.
_PAUSE_SECONDS = 5


class Ironic(Protocol):
    def get(self, seconds: float, path: str) -> Any:
        """Return the JSON at a path within that time, or raise."""

    def clock(self) -> float:
        """Return a Unix time that Ironic's API has already reached."""


class NodeOwnership(NamedTuple):
    """Who owns a node, and who leases it."""

    owner: str | None
    lessee: str | None
    automatic_lessee: bool


class _View(NamedTuple):
    """The nodes' ownership, with every change from before it was read.

    A view is never altered, so threads share it without a lock.
    """

    # None for a node that Ironic does not know or does not offer.
    ownership: Mapping[str, NodeOwnership | None]
    # When the reading began, by the monotonic clock and by Ironic's.
    started: float
    ironic_time: float
    # When the last listing began, by the monotonic clock.
    listed: float
    # How many free nodes that listing had.
    free: int
    # How many of the latest nodes to ask for. None if too many have changed:
    # requests then list at once, and leave it to the upkeep to try again.
    depth: int | None


class _Failure(NamedTuple):
    retry_at: float
    message: str


class OwnershipCache:
    def __init__(self, ironic: Ironic, timeout: float, skew: float) -> None:
        """``skew`` is how far a conductor's clock may be behind the API's."""
        self._ironic, self._timeout, self._skew = ironic, timeout, skew
        self._refreshing = threading.Lock()
        self._view: _View | None = None
        self._failure: _Failure | None = None

    def look_up(
        self, nodes: Collection[str], max_age: float = 0
    ) -> dict[str, NodeOwnership | None]:
        """Return each node's ownership, or raise ``TenancyError``.

        The answer has every change that is more than ``max_age`` seconds old.
        """
        asked = time.monotonic()
        view = self._view
        if (
            view
            and view.started > asked - max_age
            and not _missing(view, nodes)
        ):
            return _select(view, nodes)
        if not self._refreshing.acquire(timeout=self._timeout):
            raise errors.ServiceError('Ironic is too slow')
        try:
            return self._refresh(nodes, asked, max_age)
        finally:
            self._refreshing.release()

    def maintain(self, relist: bool) -> None:
        """Catch up, or list afresh, without keeping any look-up waiting."""
        # No request waits for this, so each page gets the whole timeout.
        get = functools.partial(self._ironic.get, self._timeout)
        old = self._view
        if old and not relist:
            # Try the shortest page again, in case a burst of changes is over.
            old = old._replace(depth=changes.SHORTEST_PAGE)
        view = self._read(get, old, relist)
        # A look-up may have stored a later view meanwhile. Replacing it is
        # safe: the next look-up reads the changes since this one was begun.
        with self._refreshing:
            self._view = view

    def _refresh(
        self, nodes: Collection[str], asked: float, max_age: float
    ) -> dict[str, NodeOwnership | None]:
        get = functools.partial(self._get_before, asked + self._timeout)
        paused = self._failure
        if paused and time.monotonic() < paused.retry_at:
            raise errors.ServiceError(paused.message)
        try:
            view = self._view
            # Another thread may have read while this one waited for the lock.
            if not view or view.started <= asked - max_age:
                view = self._read(get, view, relist=False)
            missing = _missing(view, nodes)
            if len(missing) > _FEW and view.listed < asked:
                view = self._read(get, view, relist=True)
                missing = _missing(view, nodes)
            self._view = view
            others = _fetch(get, missing)
        except errors.TenancyError as error:
            retry_at = time.monotonic() + _PAUSE_SECONDS
            self._failure = _Failure(retry_at, str(error))
            raise
        # Of the nodes fetched one by one, cache only that some are missing.
        # Ironic's lists leave out child nodes, so a cached owner of such a
        # node would never be corrected.
        if unavailable := _unavailable(others):
            self._view = view._replace(
                ownership={**view.ownership, **unavailable}
            )
        found = _select(view, nodes)
        found.update(others)
        return found

    def _get_before(self, deadline: float, path: str) -> Any:
        if (remaining := deadline - time.monotonic()) <= 0:
            raise errors.ServiceError('Ironic is too slow')
        return self._ironic.get(remaining, path)

    def _read(
        self, get: node_list.Get, old: _View | None, relist: bool
    ) -> _View:
        started = time.monotonic()
        known = old.ownership if old else {}
        depth = old.depth if old else changes.SHORTEST_PAGE
        if old and depth and not relist and old.free > _SMALL_FLEET:
            # The clock may have been set back since the last reading.
            cutoff = min(old.ironic_time, self._ironic.clock()) - self._skew
            budget = old.free // _FREE_NODES_PER_CHANGE
            if changed := changes.since(get, cutoff, depth, budget):
                # If the login has lost its role, Ironic silently shows it only
                # its own project's nodes, and other changes would be missed.
                if not changes.spans_projects(changed.nodes):
                    _require_whole_fleet(get)
                return _View(
                    {**known, **_ownership(changed.nodes)},
                    started,
                    self._ironic_time_at(started),
                    old.listed,
                    old.free,
                    changed.depth,
                )
            depth = None
        _require_whole_fleet(get)
        ironic_time = self._ironic_time_at(started)
        # Placement offers only free nodes as candidates. A node that becomes
        # free later arrives as a change.
        free = _ownership(
            node_list.each_node(
                get, node_list.OWNERSHIP_FIELDS, provision_state='available'
            )
        )
        ownership = {**_unavailable(known), **free}
        return _View(
            ownership, started, ironic_time, started, len(free), depth
        )

    def _ironic_time_at(self, moment: float) -> float:
        return self._ironic.clock() - (time.monotonic() - moment)


def _require_whole_fleet(get: node_list.Get) -> None:
    if not node_list.shows_everything(get):
        raise errors.PartialView(
            "Ironic shows Nova's [ironic] user only part of the fleet"
        )


def _missing(view: _View, nodes: Collection[str]) -> list[str]:
    return sorted(set(nodes).difference(view.ownership))


def _select(
    view: _View, nodes: Collection[str]
) -> dict[str, NodeOwnership | None]:
    get = view.ownership.get
    return {uuid: get(uuid) for uuid in nodes}


def _fetch(
    get: node_list.Get, nodes: list[str]
) -> dict[str, NodeOwnership | None]:
    if len(nodes) > _FEW:
        # The free nodes were just listed, so these are gone or in use.
        return dict.fromkeys(nodes)
    fields = node_list.OWNERSHIP_FIELDS
    found = (node_list.one_node(get, uuid, fields) for uuid in nodes)
    return {**dict.fromkeys(nodes), **_ownership(filter(None, found))}


def _unavailable(
    ownership: Mapping[str, NodeOwnership | None],
) -> dict[str, None]:
    return {uuid: None for uuid, known in ownership.items() if known is None}


def _ownership(nodes: Iterable[dict[str, Any]]) -> dict[str, NodeOwnership]:
    # Nodes with equal ownership share one object, which is quick to compare.
    shared = functools.cache(NodeOwnership)
    return {
        raw['uuid']: shared(
            raw['owner'], raw['lessee'], node_list.has_automatic_lessee(raw)
        )
        for raw in nodes
    }

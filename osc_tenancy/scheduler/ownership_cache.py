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
# Up to this many are listed as fast as their changes, with no need of stamps.
_SMALL_FLEET = 32
# For this long after Ironic fails, look-ups fail without asking it. Waiting
# for it would tie up the scheduler's threads, which VM requests need too.
_PAUSE_SECONDS = 5


class Ironic(Protocol):
    def get(self, seconds: float, path: str) -> Any:
        """Return the JSON at a path within that time, or raise."""

    def clock(self) -> float:
        """Return a Unix time that Ironic's API has already reached."""


class Holding(NamedTuple):
    """Who owns a node, and who leases it."""

    owner: str | None
    lessee: str | None
    automatic_lessee: bool


class _View(NamedTuple):
    """Holdings that lack no change made before the reading began.

    A view is never altered, so threads share it without a lock.
    """

    # None for a node that Ironic does not know or does not offer.
    holdings: Mapping[str, Holding | None]
    # When the reading began, by the monotonic clock and by Ironic's.
    started: float
    ironic_time: float
    # When the last listing began, by the monotonic clock.
    listed: float
    # How long a page of changes the reading needed.
    depth: int = 0


class _Failure(NamedTuple):
    retry_at: float
    message: str


class OwnershipCache:
    def __init__(self, ironic: Ironic, timeout: float, skew: float) -> None:
        """``skew`` is how long before a write Ironic may date it."""
        self._ironic, self._timeout, self._skew = ironic, timeout, skew
        self._refreshing = threading.Lock()
        self._view: _View | None = None
        self._failure: _Failure | None = None

    def look_up(
        self, nodes: Collection[str], max_age: float = 0
    ) -> dict[str, Holding | None]:
        """Return each node's holding, or raise ``TenancyError``.

        The answer has every change that is more than ``max_age`` seconds old.
        """
        asked = time.monotonic()
        view = self._view
        if (
            view
            and view.started > asked - max_age
            and not _missing(view, nodes)
        ):
            return {uuid: view.holdings[uuid] for uuid in nodes}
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
        # Try the shortest page again, in case a burst of changes is over.
        old = self._view._replace(depth=0) if self._view else None
        view = self._read(get, old, relist)
        # This may replace a later view. That is safe, since each view says
        # from when it has to catch up.
        with self._refreshing:
            self._view = view

    def _refresh(
        self, nodes: Collection[str], asked: float, max_age: float
    ) -> dict[str, Holding | None]:
        get = functools.partial(self._get_before, asked + self._timeout)
        paused = self._failure
        if paused and time.monotonic() < paused.retry_at:
            raise errors.ServiceError(paused.message)
        try:
            view = self._view
            # Threads that waited together share the reading of the first.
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
        # Only refusals are kept. Ironic's lists leave some nodes out, such as
        # child nodes, so a change to one that was fetched could go unseen.
        if refusals := _refusals(others):
            self._view = view._replace(holdings={**view.holdings, **refusals})
        return {uuid: view.holdings.get(uuid) for uuid in nodes} | others

    def _get_before(self, deadline: float, path: str) -> Any:
        if (remaining := deadline - time.monotonic()) <= 0:
            raise errors.ServiceError('Ironic is too slow')
        return self._ironic.get(remaining, path)

    def _read(
        self, get: node_list.Get, old: _View | None, relist: bool
    ) -> _View:
        started = time.monotonic()
        known = old.holdings if old else {}
        if old and not relist and len(known) > _SMALL_FLEET:
            # The clock may have been set back since the last reading.
            cutoff = min(old.ironic_time, self._ironic.clock()) - self._skew
            if changed := changes.since(get, cutoff, old.depth):
                # A login that loses its role would see no more changes, and no
                # error either.
                if not changes.spans_projects(changed.nodes):
                    _require_whole_fleet(get)
                return _View(
                    {**known, **_holdings(changed.nodes)},
                    started,
                    self._ironic_time_at(started),
                    old.listed,
                    changed.depth,
                )
        _require_whole_fleet(get)
        ironic_time = self._ironic_time_at(started)
        # Placement offers only free nodes as candidates. A node that becomes
        # free later arrives as a change.
        free = node_list.each_node(
            get, node_list.OWNERSHIP_FIELDS, provision_state='available'
        )
        holdings = {**_refusals(known), **_holdings(free)}
        return _View(holdings, started, ironic_time, listed=started)

    def _ironic_time_at(self, moment: float) -> float:
        return self._ironic.clock() - (time.monotonic() - moment)


def _require_whole_fleet(get: node_list.Get) -> None:
    if not node_list.shows_everything(get):
        raise errors.PartialView(
            "Ironic shows Nova's [ironic] user only part of the fleet"
        )


def _missing(view: _View, nodes: Collection[str]) -> list[str]:
    return [uuid for uuid in nodes if uuid not in view.holdings]


def _fetch(get: node_list.Get, nodes: list[str]) -> dict[str, Holding | None]:
    if len(nodes) > _FEW:
        # The free nodes were just listed, so these are gone or in use.
        return dict.fromkeys(nodes)
    fields = node_list.OWNERSHIP_FIELDS
    found = (node_list.one_node(get, uuid, fields) for uuid in nodes)
    return {**dict.fromkeys(nodes), **_holdings(filter(None, found))}


def _refusals(holdings: Mapping[str, Holding | None]) -> dict[str, None]:
    return {uuid: None for uuid, held in holdings.items() if held is None}


def _holdings(nodes: Iterable[dict[str, Any]]) -> dict[str, Holding]:
    return {
        raw['uuid']: Holding(
            raw['owner'], raw['lessee'], node_list.has_automatic_lessee(raw)
        )
        for raw in nodes
    }

"""The scheduler filter's cache of each node's owner and lessee.

This runs inside nova-scheduler, so it imports no client library.
"""

from collections.abc import Callable, Collection
import functools
import threading
import time
from typing import Any, NamedTuple

from osc_tenancy import errors
from osc_tenancy.cloud import node_list

# Up to this many nodes are fetched one by one, which is cheaper than a list.
_FEW = 20
# For this long after Ironic fails, look-ups fail without asking it. Waiting
# for it would tie up the scheduler's threads, which VM requests need too.
_PAUSE_SECONDS = 5


class Holding(NamedTuple):
    """Who owns a node, and who leases it."""

    owner: str | None
    lessee: str | None
    automatic_lessee: bool


class _Reading(NamedTuple):
    # When the request to Ironic began. The entry's age counts from then.
    started: float
    # None if Ironic does not know the node, or left it out of a filtered list.
    holding: Holding | None


class _Failure(NamedTuple):
    retry_at: float
    message: str


class OwnershipCache:
    def __init__(
        self,
        get: Callable[[float, str], Any],
        max_age: float,
        timeout: float,
    ) -> None:
        """``get(seconds, path)`` asks Ironic, within that many seconds."""
        self._get, self._max_age, self._timeout = get, max_age, timeout
        self._refreshing = threading.Lock()
        # Keyed by ``held_by`` and node UUID, because a list filtered for one
        # project says nothing about the nodes of another.
        self._readings: dict[tuple[str | None, str], _Reading] = {}
        self._failure: _Failure | None = None

    def look_up(
        self, nodes: Collection[str], held_by: str | None = None
    ) -> dict[str, Holding | None]:
        """Return each node's holding, or raise ``TenancyError``.

        With ``held_by``, nodes that this project neither owns nor leases may
        come back as None, which lets Ironic send far fewer.
        """
        asked = time.monotonic()
        found = self._fresh(nodes, held_by, asked)
        if len(found) == len(nodes):
            return found
        if not self._refreshing.acquire(timeout=self._timeout):
            raise errors.ServiceError('Ironic is too slow')
        try:
            # Another thread may have read these nodes while this one waited.
            found |= self._fresh(nodes, held_by, asked)
            if missing := [uuid for uuid in nodes if uuid not in found]:
                found |= self._refresh(missing, held_by, asked + self._timeout)
        finally:
            self._refreshing.release()
        return found

    def _fresh(
        self, nodes: Collection[str], held_by: str | None, now: float
    ) -> dict[str, Holding | None]:
        readings, oldest = self._readings, now - self._max_age
        return {
            uuid: reading.holding
            for uuid in nodes
            if (reading := readings.get((held_by, uuid)))
            and reading.started > oldest
        }

    def _refresh(
        self, missing: list[str], held_by: str | None, deadline: float
    ) -> dict[str, Holding | None]:
        started = time.monotonic()
        if self._failure and started < self._failure.retry_at:
            raise errors.ServiceError(self._failure.message)
        try:
            read = self._read(
                functools.partial(self._get_before, deadline), missing, held_by
            )
        except errors.TenancyError as error:
            pause = min(_PAUSE_SECONDS, self._max_age)
            self._failure = _Failure(time.monotonic() + pause, str(error))
            raise
        # Replace the dict instead of changing it, because other threads read
        # it without taking the lock.
        self._readings = {
            key: reading
            for key, reading in self._readings.items()
            if reading.started > started - self._max_age
        } | {
            (held_by, uuid): _Reading(started, holding)
            for uuid, holding in read.items()
        }
        return {uuid: read[uuid] for uuid in missing}

    def _get_before(self, deadline: float, path: str) -> Any:
        if (remaining := deadline - time.monotonic()) <= 0:
            raise errors.ServiceError('Ironic is too slow')
        return self._get(remaining, path)

    @staticmethod
    def _read(
        get: node_list.Get, missing: list[str], held_by: str | None
    ) -> dict[str, Holding | None]:
        if not node_list.shows_everything(get):
            raise errors.PartialView(
                "Ironic shows Nova's [ironic] user only part of the fleet"
            )
        fields = node_list.OWNERSHIP_FIELDS
        read: dict[str, Holding | None] = {}
        if len(missing) > _FEW:
            # Placement offers only free nodes as candidates, so there is no
            # need to list the nodes that are in use.
            filters = {'provision_state': 'available'}
            if held_by:
                filters['project'] = held_by
            read = {
                raw['uuid']: _holding(raw)
                for raw in node_list.each_node(get, fields, **filters)
            }
        unlisted = [uuid for uuid in missing if uuid not in read]
        for uuid in unlisted:
            raw = (
                node_list.one_node(get, uuid, fields)
                if len(unlisted) <= _FEW
                else None
            )
            read[uuid] = _holding(raw) if raw else None
        return read


def _holding(raw: dict[str, Any]) -> Holding:
    return Holding(
        raw['owner'], raw['lessee'], node_list.has_automatic_lessee(raw)
    )

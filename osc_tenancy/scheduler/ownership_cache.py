"""Who holds which node, as fresh as the scheduler filter needs it.

This runs inside nova-scheduler, and imports nothing that it lacks.
"""

from collections.abc import Callable, Collection
import functools
import threading
import time
from typing import Any, NamedTuple

from osc_tenancy import errors
from osc_tenancy.cloud import node_list

# Up to this many requests for single nodes cost less than a listing.
_FEW = 20
# After a failure, requests are refused at once for a while, so that they do
# not tie up the threads that VMs are scheduled on.
_PAUSE_SECONDS = 5


class Holding(NamedTuple):
    owner: str | None
    lessee: str | None
    automatic_lessee: bool


class _Reading(NamedTuple):
    started: float
    # None: Ironic was asked, and has no such node to offer.
    holding: Holding | None


class OwnershipCache:
    def __init__(
        self,
        get: Callable[[float, str], Any],
        max_age: float,
        timeout: float,
    ) -> None:
        """``get`` takes the seconds that it may spend, and a path."""
        self._get, self._max_age, self._timeout = get, max_age, timeout
        self._refreshing = threading.Lock()
        self._readings: dict[tuple[str | None, str], _Reading] = {}
        self._failure: tuple[float, str] | None = None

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
            # The refresh that held the lock may have read them.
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
        if self._failure and started < self._failure[0]:
            raise errors.ServiceError(self._failure[1])
        try:
            read = self._read(
                functools.partial(self._get_by, deadline), missing, held_by
            )
        except errors.TenancyError as error:
            pause = min(_PAUSE_SECONDS, self._max_age)
            self._failure = time.monotonic() + pause, str(error)
            raise
        # A new dict, since requests read the old one without the lock.
        self._readings = {
            key: reading
            for key, reading in self._readings.items()
            if reading.started > started - self._max_age
        } | {
            (held_by, uuid): _Reading(started, holding)
            for uuid, holding in read.items()
        }
        return {uuid: read[uuid] for uuid in missing}

    def _get_by(self, deadline: float, path: str) -> Any:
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
            # Placement offers only free nodes, so the rest are not listed.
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

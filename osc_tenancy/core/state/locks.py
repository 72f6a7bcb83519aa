"""The cloud's lock as Nova holds it: a hostless aggregate with a fixed name.

Every release must read the same name and keys, or two could write at once.
"""

from collections.abc import Iterable
from typing import NamedTuple

from osc_tenancy.core.state.aggregates import LOCK_NAME, MARKER_KEY
from osc_tenancy.core.state.snapshot import Aggregate
from osc_tenancy.core.state.stored import LONGEST_VALUE, Edits

_PREFIX = f'{MARKER_KEY}:'


class Holder(NamedTuple):
    """Each field is one key of the lock's metadata."""

    #: The run's global request ID, which is also in the services' logs.
    run: str
    user: str
    machine: str
    process: str
    command: str

    def edits(self, renewal: int) -> Edits:
        fields = self._asdict() | {'renewal': str(renewal)}
        return {_PREFIX + k: v[:LONGEST_VALUE] for k, v in fields.items()}


def renewal(number: int) -> Edits:
    """Renew a lock without claiming it, in case it has been taken over."""
    return {f'{_PREFIX}renewal': str(number)}


def has_its_name(aggregate: Aggregate) -> bool:
    # On MySQL, a name in another case is just as much in the way.
    return aggregate.name.lower() == LOCK_NAME


def is_lock(aggregate: Aggregate) -> bool:
    """Tell the lock from an operator's aggregate of the same name."""
    return (
        has_its_name(aggregate)
        and not aggregate.hosts
        and all(key.startswith(_PREFIX) for key in aggregate.metadata)
    )


def find(found: Iterable[Aggregate]) -> Aggregate | None:
    return next(filter(is_lock, found), None)


def holder(lock: Aggregate) -> Holder:
    """Nova creates an aggregate with no keys, so each field may be empty."""
    return Holder(
        *(lock.metadata.get(_PREFIX + f, '') for f in Holder._fields)
    )


def describe(lock: Aggregate) -> str:
    run, user, machine, process, command = holder(lock)
    if not run:
        return 'a command that has not yet given its name'
    return f"{user}'s {command} (process {process} on {machine})"

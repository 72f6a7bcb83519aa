"""Knowing a probe's temporary objects, which all carry the probe's name."""

from collections.abc import Callable
import re
from typing import NamedTuple, override

from msgspec.structs import replace

from osc_tenancy.core.state.snapshot import Snapshot

# Far longer than any probe runs, since each of its waits is bounded.
_LONGEST_RUN_SECONDS = 3600
_NAME = re.compile(
    r'tenancy-probe-(\d+)-([0-9a-f]{6})-(\d{1,8})-([0-9a-f]{12})'
)


class Name(NamedTuple):
    started: int
    # A digest of the machine's name, and the process there.
    machine: str
    process: int
    # Nobody can make an object of a probe's name without knowing this.
    secret: str

    @override
    def __str__(self) -> str:
        return 'tenancy-probe-{}-{}-{}-{}'.format(*self)

    def was_killed(
        self, now: float, machine: str, is_running: Callable[[int], bool]
    ) -> bool:
        if now - self.started > _LONGEST_RUN_SECONDS:
            return True
        return machine == self.machine and not is_running(self.process)


def parse(text: str) -> Name | None:
    if not (found := _NAME.fullmatch(text)):
        return None
    started, machine, process, secret = found.groups()
    return Name(int(started), machine, int(process), secret)


def without_their_objects(snapshot: Snapshot, names: set[str]) -> Snapshot:
    """Leave out all that belongs to the probes of these names.

    A probe's aggregate is its first object and its last, and only an admin
    can make one. A project that merely looks like a probe's is judged as any
    other, or a domain's admin could hide a project from heal by its name.
    """
    return replace(
        snapshot,
        projects=tuple(p for p in snapshot.projects if p.name not in names),
        providers=tuple(p for p in snapshot.providers if not parse(p.name)),
        aggregates=tuple(a for a in snapshot.aggregates if not parse(a.name)),
    )

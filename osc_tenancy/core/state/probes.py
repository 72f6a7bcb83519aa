"""Knowing a probe's temporary objects, which all carry the probe's name."""

import re

from msgspec.structs import replace

from osc_tenancy.core.state.snapshot import Snapshot

#: A probe's name is this and a secret, so that nobody can take it first.
PREFIX = 'tenancy-probe-'
# Before release 0.4.0, a name also had a time, a machine and a process.
_NAME = re.compile(rf'{PREFIX}(\d+-[0-9a-f]{{6}}-\d{{1,8}}-)?[0-9a-f]{{12}}')


def is_a_name(text: str) -> bool:
    return bool(_NAME.fullmatch(text))


def without_their_objects(snapshot: Snapshot, names: set[str]) -> Snapshot:
    """Leave out all that belongs to the probes of these names.

    A probe's aggregate is its first object and its last, and only an admin
    can make one. A project that merely looks like a probe's is judged as any
    other, or a domain's admin could hide a project from heal by its name.
    """
    return replace(
        snapshot,
        projects=tuple(p for p in snapshot.projects if p.name not in names),
        providers=tuple(
            p for p in snapshot.providers if not is_a_name(p.name)
        ),
        aggregates=tuple(
            a for a in snapshot.aggregates if not is_a_name(a.name)
        ),
    )

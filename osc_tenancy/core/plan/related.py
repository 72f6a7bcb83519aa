"""Which changes have to do with one another, or with some machines.

The gate decides what is harmful. Topics are only hints at what could make a
harmful change harmless, with two uses: a narrowed heal adds such changes to
its plan, and the reason for a hold names one that is itself held.
"""

from collections.abc import Collection, Iterable, Iterator

from osc_tenancy.core.access.effects import Effect, Shift
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.kinds import Kind
from osc_tenancy.core.state.aggregates import POOL_MARKER
from osc_tenancy.core.state.index import CloudIndex

#: What a change does, and to what.
type Topic = tuple[str, str | None]

FILLS_THE_POOL: Topic = 'fills the pool', None


def topics(change: Change) -> Iterator[Topic]:
    if change.kind is Kind.HOST:
        yield 'moves host', change.item
    elif change.is_tenant_key:
        if change.new:
            yield 'names', change.project
        if change.old is not None:
            yield 'unkeys', change.target
    elif change.kind is Kind.MEMBER and not change.is_for_a_zone:
        yield 'moves provider', change.target
        if not change.new:
            yield 'evicts from', change.item
        elif change.project:
            yield 'gives a node to', change.project
        else:
            yield FILLS_THE_POOL


def wanted(cloud: CloudIndex, change: Change, harm: Effect) -> Iterator[Topic]:
    """Yield the topics of the changes that might prevent this harm."""
    leaks = harm.shift is Shift.LEAK_OPENED
    if change.kind is not Kind.KEY:
        yield 'moves provider', harm.provider.uuid
        if leaks:
            yield 'unkeys', change.aggregate
    elif leaks and change.new:
        yield 'evicts from', change.target
    elif harm.shift is Shift.SHARED_LOST:
        yield FILLS_THE_POOL
    if harm.provider.host:
        yield 'moves host', harm.provider.host
    if change.kind is Kind.KEY:
        yield 'names', change.project
        yield 'gives a node to', change.project
    elif change.kind is Kind.HOLDER:
        for project in cloud.numbering.each(harm.projects):
            yield 'names', project
            yield 'gives a node to', project
    elif not leaks:
        for project in cloud.numbering.each(harm.projects):
            yield 'names', project


def pools(cloud: CloudIndex, changes: Iterable[Change]) -> set[str]:
    """Return the UUID of the pool, whether it exists or is planned."""
    return {
        change.target
        for change in changes
        if change.is_marker and change.new == POOL_MARKER
    } | ({cloud.pool.uuid} if cloud.pool else set())


def concerning(
    cloud: CloudIndex,
    machines: Collection[str],
    changes: list[Change],
    keys: Iterable[Change],
) -> list[Change]:
    """Return the changes to these machines, and the keys that lead to them."""
    providers = [p for m in machines for p in cloud.providers_of_machine(m)]
    hosts = {provider.host for provider in providers}
    containing = {uuid for p in providers for uuid in p.aggregates}
    return [
        *(change for change in changes if change.machine in machines),
        *(c for c in changes if c.kind is Kind.HOST and c.item in hosts),
        *(
            key
            for key in keys
            if key.target in containing
            or not hosts.isdisjoint(cloud.aggregates[key.target].hosts)
        ),
    ]

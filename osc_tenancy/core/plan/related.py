"""Which other changes could make a harmful change harmless.

The gate decides what is harmful. These are only hints, with two uses: a
narrowed heal adds such changes to its plan, and the reason for a hold names
one that is itself held.
"""

from collections.abc import Iterator

from osc_tenancy.core.access.effects import Effect, Shift
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.kinds import Kind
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

"""Which changes of a step are behind the harm that the step would do."""

import collections
from collections.abc import Iterable, Iterator

from osc_tenancy.core.access.effects import Effect, Shift
from osc_tenancy.core.access.reach import Reach
from osc_tenancy.core.plan.changes import Change, Kind
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.project_sets import NOBODY, ProjectSet


def subject(cloud: CloudIndex, change: Change) -> str | None:
    """Return the provider, node, host or project that a change is about."""
    if change.kind in (Kind.MEMBER, Kind.HOLDER):
        return change.target
    if change.kind is Kind.HOST:
        return change.item
    value = change.new or change.old or ''
    return min(cloud.spellings.matches(value, loosely=True), default=None)


def culprits(
    reaches: list[Reach],
    step: list[Change],
    harms: Iterable[Effect],
    split: bool = True,
) -> dict[Change, Effect]:
    """Return at least one change for each harm, and as few as will do.

    All of a step's changes are of one kind. Unless ``split``, the changes to
    one provider are blamed together.
    """
    [cloud] = {reach.cloud for reach in reaches}
    [kind] = {change.kind for change in step}
    by_subject = collections.defaultdict(list)
    for change in step:
        by_subject[subject(cloud, change)].append(change)
    found: dict[Change, Effect] = {}
    # Thousands of providers can show the same harm to the same projects.
    settled = NOBODY
    for harm in harms:
        for each, part in _by_subject(cloud, kind, harm, settled):
            if not (suspects := by_subject.get(each)):
                # A bystander is hit, as when a key closes a host.
                return dict.fromkeys(step, harm) | found
            for change in (
                _narrow(reaches, suspects, part) if split else suspects
            ):
                found.setdefault(change, part)
            if kind is Kind.KEY and all(c in found for c in suspects):
                settled |= part.projects
    return found


def _by_subject(
    cloud: CloudIndex, kind: Kind, harm: Effect, settled: ProjectSet
) -> Iterator[tuple[str | None, Effect]]:
    if kind is Kind.MEMBER:
        yield harm.provider.uuid, harm
    elif kind is Kind.HOLDER:
        yield min(cloud.nodes_of([harm.provider]), default=None), harm
    elif kind is Kind.HOST:
        yield harm.provider.host, harm
    else:
        for project in cloud.numbering.each(harm.projects & ~settled):
            alone = cloud.numbering.set_of([project])
            yield project, harm._replace(projects=alone)


def _narrow(
    reaches: list[Reach], suspects: list[Change], harm: Effect
) -> list[Change]:
    leaks = harm.shift is Shift.LEAK_OPENED
    direct = [
        change
        for change in suspects
        if (change.new is not None) == leaks
        and any(_is_a_route(reach, change, harm) for reach in reaches)
    ]
    # Every route that leaks must stay shut, but one route left open is
    # enough to prevent a loss.
    return (direct if leaks else direct[:1]) or suspects


def _is_a_route(reach: Reach, change: Change, harm: Effect) -> bool:
    """Does this change's aggregate lead the harmed projects there?"""
    if change.kind is Kind.KEY:
        return change.target in reach.member_of[harm.provider.uuid]
    if change.kind is Kind.HOST:
        admitted = reach.admitted_through([change.target]) or NOBODY
        return bool(admitted & harm.projects)
    return bool(reach.tenants.get(change.item, NOBODY) & harm.projects)

"""Drift that heal repairs, read off the changes that would repair it.

That way a clean audit and an empty plan cannot disagree.
"""

import collections
from collections.abc import Iterator

from osc_tenancy.core.findings.catalogue import Code, Finding, Severity
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.kinds import TRAIT_KINDS, Kind, Target
from osc_tenancy.core.state import aggregates, labels
from osc_tenancy.core.state.index import CloudIndex


def find(cloud: CloudIndex, repairs: list[Change]) -> Iterator[Finding]:
    groups = collections.defaultdict(list)
    for change in repairs:
        if change.finding and change.finding.severity is Severity.DRIFT:
            groups[change.finding, _subject(change)].append(change)
    for (code, _), group in groups.items():
        change, *_ = group
        aggregate = None
        if uuid := change.aggregate:
            aggregate = cloud.aggregates.get(
                uuid
            ) or aggregates.not_yet_created(change.aggregate_name)
        on_a_provider = change.kind.spec.target is Target.PROVIDER
        yield Finding(
            code,
            *_problem_and_remedy(cloud, change, group),
            nodes=frozenset([change.node] if change.node else ()),
            provider=change.target if on_a_provider else None,
            projects=(change.project,) if change.project else (),
            aggregate=aggregate,
            host=change.item if change.kind is Kind.HOST else None,
            trait=change.item if change.kind in TRAIT_KINDS else None,
        )


def _subject(change: Change) -> tuple[str | None, ...]:
    """Return what the changes of one finding have in common."""
    if not change.aggregate:
        return change.node or change.target, change.item
    if change.finding is Code.STALE_AGGREGATE:
        return (change.target,)
    return change.fact


def _problem_and_remedy(
    cloud: CloudIndex, change: Change, group: list[Change]
) -> tuple[str, str]:
    spec = change.kind.spec
    what = spec.name(cloud, change)
    if not change.aggregate:
        services = sorted({c.kind.spec.target.service for c in group})
        return (
            f'{labels.node(cloud, change.node or change.target)} '
            f'{"lacks" if change.new else "should not have"} '
            f'{what} in {" and ".join(services)}.',
            f'Heal {"adds" if change.new else "removes"} the {spec.noun}.',
        )
    aggregate = labels.aggregate(cloud, change.aggregate_name)
    if change.finding is Code.STALE_AGGREGATE:
        return (
            f'Nothing needs {aggregate} any more.',
            'Heal empties and deletes it.',
        )
    if change.kind is Kind.KEY:
        what = f'{change.item}={change.new or change.old!r}'
    elif change.kind is Kind.HOST:
        what = f'Host {change.item}'
    if change.new:
        return f'{what} is missing from {aggregate}.', 'Heal adds it.'
    if change.kind is Kind.KEY:
        return f'{what} does not belong on {aggregate}.', 'Heal removes it.'
    return f'{what} does not belong in {aggregate}.', 'Heal takes it out.'

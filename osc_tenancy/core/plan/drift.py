"""Drift that heal repairs, read off the changes that would repair it.

That way a clean audit and an empty plan cannot disagree.
"""

import collections
from collections.abc import Iterator

from osc_tenancy.core.findings.catalogue import Code, Finding, Severity
from osc_tenancy.core.plan.changes import Change, Kind
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.project_sets import Crowd

_STORES = {Kind.NODE_TRAIT: 'Ironic', Kind.PROVIDER_TRAIT: 'Placement'}


def find(cloud: CloudIndex, repairs: list[Change]) -> Iterator[Finding]:
    groups = collections.defaultdict(list)
    for change in repairs:
        if change.finding and change.finding.severity is Severity.DRIFT:
            groups[change.finding, _subject(change)].append(change)
    for (code, _), group in groups.items():
        first = group[0]
        held = next(filter(None, (change.held for change in group)), None)
        in_placement = first.kind in (Kind.MEMBER, Kind.PROVIDER_TRAIT)
        yield Finding(
            code,
            _problem(cloud, code, group),
            f'Heal holds this, as {held}.' if held else _REMEDIES[code],
            heals=not held,
            nodes=frozenset([first.node] if first.node else ()),
            provider=first.target if in_placement else None,
            projects=Crowd([first.project] if first.project else ()),
            aggregate=first.aggregate,
            host=first.item if first.kind is Kind.HOST else None,
            trait=first.item if first.kind in _STORES else None,
        )


def _subject(change: Change) -> tuple[str | None, ...]:
    """Return what the changes of one finding have in common."""
    if change.kind in _STORES:
        return change.node, change.item
    if change.finding is Code.STALE_AGGREGATE:
        return (change.target,)
    return change.fact


def _problem(cloud: CloudIndex, code: Code, group: list[Change]) -> str:
    first = group[0]
    if first.kind in _STORES:
        stores = ' and '.join(sorted({_STORES[c.kind] for c in group}))
        has = 'lacks' if first.new else 'should not have'
        return (
            f'{cloud.node_label(first.node or "")} {has} '
            f'{cloud.trait_label(first.item, first.project)} in {stores}.'
        )
    aggregate = cloud.aggregate_label(first.aggregate or '')
    if code is Code.STALE_AGGREGATE:
        return f'Nothing needs {aggregate} any more.'
    if first.kind is Kind.KEY:
        if first.new:
            return f'{first.item}={first.new!r} is missing from {aggregate}.'
        return f'{first.item}={first.old!r} does not belong on {aggregate}.'
    member = (
        f'Host {first.item}'
        if first.kind is Kind.HOST
        else cloud.provider_label(first.target)
    )
    verdict = 'is missing from' if first.new else 'does not belong in'
    return f'{member} {verdict} {aggregate}.'


_REMEDIES = {
    Code.STALE_AGGREGATE: 'Heal empties and deletes it.',
    Code.STALE_KEY: 'Heal removes the key.',
    Code.STALE_MEMBER: 'Heal takes it out.',
    Code.UNFINISHED: 'Heal adds it.',
    Code.TRAIT_STALE: 'Heal removes the trait.',
    Code.TRAIT_MISSING: 'Heal adds the trait.',
}

"""The default tables, for people: what matters first, and repeats grouped.

Their length grows with projects, and not with nodes. ``--long`` and every
other format have a row for each finding or change instead.
"""

import collections
from collections.abc import Hashable, Iterable, Iterator, Mapping

from osc_tenancy.cli import rows
from osc_tenancy.cli.report import Table
from osc_tenancy.core.access import explain
from osc_tenancy.core.access.effects import Shift
from osc_tenancy.core.access.effects import projects as projects_with
from osc_tenancy.core.findings.catalogue import Finding
from osc_tenancy.core.grouping import grouped
from osc_tenancy.core.plan import holds
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.gate import Plan
from osc_tenancy.core.plan.kinds import TRAIT_KINDS, Kind
from osc_tenancy.core.plan.outcomes import RANK, Outcome
from osc_tenancy.core.state import labels
from osc_tenancy.core.state.aggregates import Role
from osc_tenancy.core.state.index import CloudIndex

_FEWEST_TO_GROUP = 3
# A reviewer should see the name of all that is removed, within reason.
_NAMES_IN_A_REMOVAL = 30
_EFFECTS = {
    Shift.LEAK_OPENED: ('GAIN', 'foreign', 'node'),
    Shift.OWN_LOST: ('lose', 'own', 'node'),
    Shift.OWN_GAINED: ('gain', 'own', 'node'),
    Shift.LEAK_CLOSED: ('lose', 'foreign', 'node'),
    Shift.SHARED_LOST: ('lose', 'shared', 'machine'),
    Shift.SHARED_GAINED: ('gain', 'shared', 'machine'),
}


def of_findings(found: list[Finding]) -> Table:
    return Table(
        rows.SHORT_FINDING_COLUMNS,
        [
            (str(finding.severity), finding.code.value, text)
            for group in grouped(found, _kind_of_finding)
            for finding, text in _finding_rows(group)
        ],
    )


def of_changes(
    plan: Plan, outcomes: list[Outcome], with_effects: bool
) -> Table:
    """Give the effects, then all that needs a close look, then the rest."""
    cloud = plan.cloud
    lines = [
        ('effect', line) for line in (effects(plan) if with_effects else ())
    ]
    for group in sorted(
        grouped(outcomes, lambda each: _kind_of_outcome(cloud, each)),
        key=lambda group: min(
            (
                RANK[result],
                not _needs_a_look(cloud, change),
                change.is_unordered,
            )
            for change, result, _ in group
        ),
    ):
        first, *others = group
        text = _describe(cloud, [each.change for each in group])
        reason = first.why(cloud)
        if any(each.reason != first.reason for each in others):
            reason = f'for example, {reason}'
        lines.append((first.result.value, rows.with_reason(text, reason)))
    return Table(rows.SHORT_CHANGE_COLUMNS, lines)


def effects(plan: Plan) -> list[str]:
    """Say what a plan means for each project, and group those alike."""
    words: list[tuple[str, str]] = []
    counts: list[collections.Counter[str]] = []
    for shift, (verb, _, noun) in _EFFECTS.items():
        for adjective, some in by_adjective(plan, shift).items():
            words.append((verb, f'{adjective} {noun}'))
            counts.append(some)
    lines = []
    for ids in grouped(
        sorted(set().union(*counts)), lambda p: tuple(c[p] for c in counts)
    ):
        its = (each[min(ids)] for each in counts)
        parts = _by_verb(zip(words, its, strict=True), len(ids) > 1)
        each_of = ' each' if len(ids) > 1 else ''
        lines.append(
            f'{labels.projects(plan.cloud, ids)}{each_of} {"; ".join(parts)}'
        )
    return sorted(lines, key=lambda line: (' GAIN' not in line, line))


def gains_and_losses(counts: Mapping[Shift, int]) -> list[str]:
    """Word one project's shifts, as in 'loses 2 foreign nodes'."""
    each = (
        ((verb, f'{adjective} {noun}'), counts.get(shift, 0))
        for shift, (verb, adjective, noun) in _EFFECTS.items()
    )
    return _by_verb(each, is_plural=False)


def _by_verb(
    counts: Iterable[tuple[tuple[str, str], int]], is_plural: bool
) -> list[str]:
    by_verb = collections.defaultdict(list)
    for (verb, noun), count in counts:
        if count:
            by_verb[verb].append(labels.counted(count, noun))
    parts = []
    for verb, what in by_verb.items():
        ending = '' if is_plural else 'S' if verb.isupper() else 's'
        parts.append(f'{verb}{ending} {labels.listed(what, len(what))}')
    return parts


def by_adjective(
    plan: Plan, shift: Shift
) -> dict[str, collections.Counter[str]]:
    """Split each project's count of machines by what they are to it.

    The verdict is 'own' for all that a project is entitled to. People keep
    that word for an owner, and would not say it of a lessee or an exempt one.
    """
    if not (extent := plan.effect.get(shift)):
        return {}
    _, adjective, _ = _EFFECTS[shift]
    if adjective != 'own':
        return {adjective: extent.counts}
    exempt = plan.gate.verdicts.settings.rules.exempt_projects
    leased = _leases(plan, shift)
    rest = extent.counts - leased
    private = collections.Counter({p: rest[p] for p in exempt & rest.keys()})
    found = {'own': rest - private, 'leased': leased, 'private': private}
    return {word: counts for word, counts in found.items() if counts}


def _leases(plan: Plan, shift: Shift) -> collections.Counter[str]:
    """Count, by project, the nodes with this shift that it only leases."""
    found = collections.Counter[str]()
    cloud, verdicts = plan.cloud, plan.gate.verdicts
    _, at_the_end = plan.before_and_after[0]
    moved = at_the_end.moved if shift is Shift.OWN_GAINED else {}
    for uuid in plan.effect[shift].providers:
        node = moved.get(uuid) or cloud.node_of.get(uuid)
        lessee = explain.only_lessee(verdicts.settings.rules, node)
        provider = cloud.providers[uuid]
        if lessee and any(
            cloud.numbering.has(
                projects_with(verdicts, before, after, provider, shift), lessee
            )
            for before, after in plan.before_and_after
        ):
            found[lessee] += 1
    return found


def _kind_of_finding(finding: Finding) -> Hashable:
    if finding.trait:
        return finding.code, finding.heals
    aggregate = finding.aggregate.uuid if finding.aggregate else None
    project = finding.only_project if finding.nodes else None
    return finding.code, finding.heals, aggregate, finding.host, project


def _finding_rows(group: list[Finding]) -> Iterator[tuple[Finding, str]]:
    first, *others = group
    if len(group) < _FEWEST_TO_GROUP:
        yield from ((finding, rows.sentence(finding)) for finding in group)
    else:
        yield (
            first,
            f'{rows.sentence(first)} [and {len(others):,} more like it]',
        )


def _needs_a_look(cloud: CloudIndex, change: Change) -> bool:
    """Is this a removal, a new owner, or a touch of the operator's own?"""
    aggregate = cloud.aggregates.get(change.aggregate or '')
    is_theirs = aggregate and cloud.role(aggregate) in (
        Role.OPERATORS,
        Role.ADOPTED,
    )
    return bool(
        change.old is not None or is_theirs or change.kind is Kind.HOLDER
    )


def _kind_of_outcome(cloud: CloudIndex, outcome: Outcome) -> Hashable:
    change, result, reason = outcome
    alike = result, holds.gist(reason), change.new is None
    if change.kind in TRAIT_KINDS:
        return *alike, 'traits', change.project if change.old else None
    if not change.aggregate:
        return *alike, change.kind, change.item, change.old, change.new
    if _needs_a_look(cloud, change):
        is_replaced = change.old is not None and change.new is not None
        only = change.item if is_replaced or change.is_marker else None
        return *alike, change.aggregate, change.kind, only
    return *alike, change.aggregate


def _describe(cloud: CloudIndex, group: list[Change]) -> str:
    first, *others = group
    if not others:
        return rows.describe(cloud, first)
    if first.kind in TRAIT_KINDS:
        nodes = {change.node or '' for change in group}
        if first.new:
            some = labels.counted(nodes, 'node')
            return f'set owner and lessee traits on {some}'
        trait = labels.trait(cloud, first.item, first.project)
        what = trait if first.project else 'stale traits'
        names = _listed(labels.node(cloud, uuid) for uuid in nodes)
        return f'remove {what} from {names}'
    if not first.aggregate:
        machines = _listed(rows.machine(cloud, change) for change in group)
        return rows.describe(cloud, first, machines)
    aggregate = labels.aggregate(cloud, first.aggregate_name)
    if _needs_a_look(cloud, first):
        what = _listed(c.kind.spec.name(cloud, c) for c in group)
        return (
            f'add {what} to {aggregate}'
            if first.new
            else f'remove {what} from {aggregate}'
        )
    counts = collections.Counter(c.kind for c in group if not c.is_marker)
    is_created = counts.pop(Kind.AGGREGATE, 0)
    parts = [
        labels.counted(counts[kind], kind.spec.noun)
        for kind in reversed(Kind)
        if counts[kind]
    ]
    what = labels.listed(parts, len(parts))
    if is_created:
        return (
            f'create {aggregate}, with {what}'
            if parts
            else f'create {aggregate}'
        )
    return f'add {what} to {aggregate}'


def _listed(names: Iterable[str]) -> str:
    in_order = sorted(names)
    return labels.listed(in_order[:_NAMES_IN_A_REMOVAL], len(in_order))

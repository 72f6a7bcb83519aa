"""Findings and changes as rows. The column titles are part of the API."""

from collections.abc import Iterable

from osc_tenancy.cli import report
from osc_tenancy.core import aggregates, changes, findings, outcome
from osc_tenancy.core import fleet as fleets

# A pool can name thousands of projects, and its findings come node by node.
_MOST_PROJECTS_A_NODE = 20

FINDING_COLUMNS = (
    'Severity',
    'Code',
    'Node',
    'Node Name',
    'Node Count',
    'Provider',
    'Project',
    'Project Name',
    'Project Count',
    'Aggregate',
    'Aggregate Name',
    'Host',
    'Trait',
    'Problem',
    'Fixed By',
    'Remedy',
)
CHANGE_COLUMNS = (
    'Result',
    'Kind',
    'Target',
    'Item',
    'Old',
    'New',
    'Node',
    'Node Name',
    'Project',
    'Project Name',
    'Finding',
    'Change',
    'Reason',
)


def of_findings(
    fleet: fleets.Fleet, found: list[findings.Finding], compact: bool
) -> report.Table:
    if compact:
        return report.Table(
            ('Severity', 'Code', 'Problem'),
            [(str(f.severity), f.code.value, sentence(f)) for f in found],
        )
    return report.Table(FINDING_COLUMNS, [_finding(fleet, f) for f in found])


def sentence(finding: findings.Finding) -> str:
    """Give the problem, and the remedy too if heal is not it."""
    return (
        finding.problem
        if finding.heals
        else f'{finding.problem} {finding.remedy}'
    )


def of_changes(
    fleet: fleets.Fleet, outcomes: Iterable[outcome.Outcome], compact: bool
) -> report.Table:
    rank = {result: position for position, result in enumerate(outcome.Result)}
    ordered = sorted(outcomes, key=lambda each: rank[each.result])
    if compact:
        return report.Table(
            ('Result', 'Change'),
            [
                (
                    result.value,
                    _describe(fleet, change)
                    + (f' ({reason})' if reason else ''),
                )
                for change, result, reason in ordered
            ],
        )
    return report.Table(
        CHANGE_COLUMNS, [_change(fleet, *each) for each in ordered]
    )


def _finding(
    fleet: fleets.Fleet, finding: findings.Finding
) -> tuple[report.Cell, ...]:
    node = min(finding.nodes) if len(finding.nodes) == 1 else None
    count = len(finding.projects)
    per_node = finding.provider or finding.host
    projects = finding.projects.first(
        _MOST_PROJECTS_A_NODE if per_node else count
    )
    aggregate = fleet.by_name.get(finding.aggregate or '')
    return (
        str(finding.severity),
        finding.code.value,
        node,
        _node_name(fleet, node),
        len(finding.nodes),
        finding.provider,
        ' '.join(projects) or None,
        _project_name(fleet, projects[0]) if count == 1 else None,
        count,
        aggregate.uuid if aggregate else None,
        finding.aggregate,
        finding.host,
        finding.trait,
        finding.problem,
        'heal' if finding.heals else 'person',
        finding.remedy,
    )


def _change(
    fleet: fleets.Fleet,
    change: changes.Change,
    result: outcome.Result,
    reason: str | None,
) -> tuple[report.Cell, ...]:
    return (
        result.value,
        change.kind.value,
        change.target,
        change.item or None,
        change.old,
        change.new,
        change.node,
        _node_name(fleet, change.node),
        change.project,
        _project_name(fleet, change.project),
        change.finding.value if change.finding else None,
        _describe(fleet, change),
        reason,
    )


def _node_name(fleet: fleets.Fleet, uuid: str | None) -> str | None:
    node = fleet.nodes.get(uuid or '')
    return node.name if node else None


def _project_name(fleet: fleets.Fleet, project_id: str | None) -> str | None:
    project = fleet.projects.get(project_id or '')
    return project.name if project else None


def _describe(fleet: fleets.Fleet, change: changes.Change) -> str:
    verb, to = ('remove', 'from') if change.new is None else ('add', 'to')
    aggregate = fleet.aggregate_label(change.aggregate or '')
    what, where = change.item, aggregate
    if change.stage in changes.TRAIT_STAGES:
        what = fleet.trait_label(change.item, change.project)
    match change.kind:
        case changes.Kind.AGGREGATE:
            verb = 'create' if change.new else 'delete'
            name = '' if change.target in aggregate else f', {change.target}'
            return f'{verb} {aggregate}{name}'
        case changes.Kind.KEY if change.old is not None and change.new:
            return (
                f'change {change.item} on {aggregate} from '
                f'{fleet.project_label(change.old)} to '
                f'{fleet.project_label(change.new)}'
            )
        case changes.Kind.KEY:
            value = change.new or change.old or ''
            # A key that ends in the whole ID would fill a row by itself.
            long_key = change.item == aggregates.key_for(value)
            key = f'{aggregates.TENANT_KEY}_<ID>' if long_key else change.item
            what = f'{key} = {fleet.project_label(value)}'
        case changes.Kind.HOST:
            what = f'host {change.item}'
        case changes.Kind.MEMBER:
            what = fleet.provider_label(change.target)
        case changes.Kind.NODE_TRAIT:
            where = f'{fleet.node_label(change.target)} in Ironic'
        case changes.Kind.PROVIDER_TRAIT:
            where = f'{fleet.provider_label(change.target)} in Placement'
    return f'{verb} {what} {to} {where}'

"""Findings and changes as rows. The column titles are part of the API."""

from collections.abc import Iterable

from osc_tenancy.cli import report
from osc_tenancy.core.findings.catalogue import Finding
from osc_tenancy.core.plan import changes
from osc_tenancy.core.plan.changes import Change, Kind
from osc_tenancy.core.plan.outcomes import Outcome, Result
from osc_tenancy.core.state import aggregates
from osc_tenancy.core.state.index import CloudIndex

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
    cloud: CloudIndex, found: list[Finding], compact: bool
) -> report.Table:
    if compact:
        return report.Table(
            ('Severity', 'Code', 'Problem'),
            [(str(f.severity), f.code.value, sentence(f)) for f in found],
        )
    return report.Table(FINDING_COLUMNS, [_finding(cloud, f) for f in found])


def sentence(finding: Finding) -> str:
    """Give the problem, and the remedy too if heal is not it."""
    return (
        finding.problem
        if finding.heals
        else f'{finding.problem} {finding.remedy}'
    )


def of_changes(
    cloud: CloudIndex, outcomes: Iterable[Outcome], compact: bool
) -> report.Table:
    rank = {result: position for position, result in enumerate(Result)}
    ordered = sorted(outcomes, key=lambda each: rank[each.result])
    if compact:
        return report.Table(
            ('Result', 'Change'),
            [
                (
                    result.value,
                    _describe(cloud, change)
                    + (f' ({reason})' if reason else ''),
                )
                for change, result, reason in ordered
            ],
        )
    return report.Table(
        CHANGE_COLUMNS, [_change(cloud, *each) for each in ordered]
    )


def _finding(cloud: CloudIndex, finding: Finding) -> tuple[report.Cell, ...]:
    node = min(finding.nodes) if len(finding.nodes) == 1 else None
    count = len(finding.projects)
    per_node = finding.provider or finding.host
    projects = finding.projects.first(
        _MOST_PROJECTS_A_NODE if per_node else count
    )
    aggregate = cloud.by_name.get(finding.aggregate or '')
    return (
        str(finding.severity),
        finding.code.value,
        node,
        _node_name(cloud, node),
        len(finding.nodes),
        finding.provider,
        ' '.join(projects) or None,
        _project_name(cloud, projects[0]) if count == 1 else None,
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
    cloud: CloudIndex,
    change: Change,
    result: Result,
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
        _node_name(cloud, change.node),
        change.project,
        _project_name(cloud, change.project),
        change.finding.value if change.finding else None,
        _describe(cloud, change),
        reason,
    )


def _node_name(cloud: CloudIndex, uuid: str | None) -> str | None:
    node = cloud.nodes.get(uuid or '')
    return node.name if node else None


def _project_name(cloud: CloudIndex, project_id: str | None) -> str | None:
    project = cloud.projects.get(project_id or '')
    return project.name if project else None


def _describe(cloud: CloudIndex, change: Change) -> str:
    verb, to = ('remove', 'from') if change.new is None else ('add', 'to')
    aggregate = cloud.aggregate_label(change.aggregate or '')
    what, where = change.item, aggregate
    if change.stage in changes.TRAIT_STAGES:
        what = cloud.trait_label(change.item, change.project)
    match change.kind:
        case Kind.AGGREGATE:
            verb = 'create' if change.new else 'delete'
            name = '' if change.target in aggregate else f', {change.target}'
            return f'{verb} {aggregate}{name}'
        case Kind.KEY if change.old is not None and change.new:
            return (
                f'change {change.item} on {aggregate} from '
                f'{cloud.project_label(change.old)} to '
                f'{cloud.project_label(change.new)}'
            )
        case Kind.KEY:
            value = change.new or change.old or ''
            # A key that ends in the whole ID would fill a row by itself.
            long_key = change.item == aggregates.key_for(value)
            key = f'{aggregates.TENANT_KEY}_<ID>' if long_key else change.item
            what = f'{key} = {cloud.project_label(value)}'
        case Kind.HOST:
            what = f'host {change.item}'
        case Kind.MEMBER:
            what = cloud.provider_label(change.target)
        case Kind.NODE_TRAIT:
            where = f'{cloud.node_label(change.target)} in Ironic'
        case Kind.PROVIDER_TRAIT:
            where = f'{cloud.provider_label(change.target)} in Placement'
    return f'{verb} {what} {to} {where}'

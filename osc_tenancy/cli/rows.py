"""Findings and changes as rows. The column titles are part of the API."""

from collections.abc import Iterable
import itertools

from osc_tenancy.cli.report import Cell, Table
from osc_tenancy.core.findings.catalogue import Finding
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.kinds import Existence, OneOf, Target
from osc_tenancy.core.plan.outcomes import RANK, Outcome
from osc_tenancy.core.state import labels
from osc_tenancy.core.state.index import CloudIndex

# A pool can name thousands of projects. Listing them all in each node's row
# would make the output grow as projects times nodes.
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
    'Instance',
)
SHORT_FINDING_COLUMNS = 'Severity', 'Code', 'Problem'
SHORT_CHANGE_COLUMNS = 'Result', 'Change'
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
) -> Table:
    if compact:
        return Table(
            SHORT_FINDING_COLUMNS,
            [(str(f.severity), f.code.value, sentence(f)) for f in found],
        )
    return Table(FINDING_COLUMNS, [_finding(cloud, f) for f in found])


def sentence(finding: Finding) -> str:
    """Give the problem, and the remedy too if heal is not it."""
    return (
        finding.problem
        if finding.heals
        else f'{finding.problem} {finding.remedy}'
    )


def of_changes(
    cloud: CloudIndex, outcomes: Iterable[Outcome], compact: bool
) -> Table:
    ordered = sorted(outcomes, key=lambda each: RANK[each.result])
    if compact:
        return Table(
            SHORT_CHANGE_COLUMNS,
            [
                (
                    each.result.value,
                    with_reason(describe(cloud, each.change), each.why(cloud)),
                )
                for each in ordered
            ],
        )
    return Table(CHANGE_COLUMNS, [_change(cloud, each) for each in ordered])


def with_reason(text: str, reason: str | None) -> str:
    return f'{text} ({reason})' if reason else text


def _finding(cloud: CloudIndex, finding: Finding) -> tuple[Cell, ...]:
    most = _MOST_PROJECTS_A_NODE if finding.provider or finding.host else None
    aggregate = finding.aggregate
    exists = aggregate and aggregate.uuid in cloud.aggregates
    return (
        str(finding.severity),
        finding.code.value,
        finding.only_node,
        _node_name(cloud, finding.only_node),
        len(finding.nodes),
        finding.provider,
        ' '.join(itertools.islice(finding.projects, most)) or None,
        _project_name(cloud, finding.only_project),
        len(finding.projects),
        aggregate.uuid if aggregate and exists else None,
        aggregate.name if aggregate else None,
        finding.host,
        finding.trait,
        finding.problem,
        'heal' if finding.heals else 'person',
        finding.remedy,
        finding.instance,
    )


def _change(cloud: CloudIndex, outcome: Outcome) -> tuple[Cell, ...]:
    change, result, _ = outcome
    target, item = change.target, change.item
    if change.kind.spec.item_is_an_aggregate:
        item = change.aggregate_name
    elif change.aggregate:
        target = change.aggregate_name
    return (
        result.value,
        change.kind.value,
        target,
        item or None,
        change.old,
        change.new,
        change.node,
        _node_name(cloud, change.node),
        change.project,
        _project_name(cloud, change.project),
        change.finding.value if change.finding else None,
        describe(cloud, change),
        outcome.why(cloud),
    )


def _node_name(cloud: CloudIndex, uuid: str | None) -> str | None:
    node = cloud.nodes.get(uuid or '') or cloud.providers.get(uuid or '')
    return node.name if node else None


def _project_name(cloud: CloudIndex, project_id: str | None) -> str | None:
    project = cloud.projects.get(project_id or '')
    return project.name if project else None


def describe(cloud: CloudIndex, change: Change, machines: str = '') -> str:
    """Word a change. ``machines`` names all that get the same change."""
    spec = change.kind.spec
    if change.aggregate:
        where = labels.aggregate(cloud, change.aggregate_name)
    elif spec.target.is_a_machine:
        where = machines or machine(cloud, change)
    else:
        where = spec.target.service
    if isinstance(spec.shape, Existence):
        name = change.aggregate_name
        full_name = '' if name in where else f', {name}'
        return f'{"create" if change.new else "delete"} {where}{full_name}'
    if isinstance(spec.shape, OneOf) or (
        change.old is not None and change.new
    ):
        old, new = (
            labels.project(cloud, value) if value is not None else 'none'
            for value in (change.old, change.new)
        )
        of = 'on' if change.aggregate else 'of'
        return f'change {change.item} {of} {where} from {old} to {new}'
    if spec.target.is_a_machine and not change.aggregate:
        where += f' in {spec.target.service}'
    verb, to = ('remove', 'from') if change.new is None else ('add', 'to')
    return f'{verb} {spec.name(cloud, change)} {to} {where}'


def machine(cloud: CloudIndex, change: Change) -> str:
    """Name the node or the provider that a change targets."""
    is_a_node = change.kind.spec.target is Target.NODE
    return (labels.node if is_a_node else labels.provider)(
        cloud, change.target
    )

"""``tenancy access list``."""

from osc_tenancy.cli import digest, summaries
from osc_tenancy.cli.report import Cell, Report, Table
from osc_tenancy.cli.running import Invocation
from osc_tenancy.core.access import pairs
from osc_tenancy.core.access.explain import Explainer
from osc_tenancy.core.access.pairs import Pair
from osc_tenancy.core.access.verdicts import Verdict
from osc_tenancy.core.state import labels
from osc_tenancy.core.state.index import CloudIndex

_COLUMNS = (
    'Project',
    'Project Name',
    'Provider',
    'Node Name',
    'Verdict',
    'Route',
)
_SHORT_COLUMNS = 'Project', 'Verdict', 'Provider: Route'
_WORST_FIRST = Verdict.LEAK, Verdict.LOCKOUT, Verdict.OWN, Verdict.SHARED
_EXAMPLES = 3


def list_pairs(run: Invocation) -> Report:
    _, connection, console = run
    criteria = run.criteria()
    audit = criteria.audit(
        criteria.read(connection, criteria.wanted(traits=False))
    )
    cloud, explain = audit.cloud, Explainer(audit.verdicts)
    found = [
        (pair, explain.route(*pair))
        for pair in pairs.find(
            audit.verdicts, audit.narrowing.machines, audit.narrowing.projects
        )
    ]
    found.sort(key=lambda each: _WORST_FIRST.index(each[0].verdict))
    if not console.compact:
        table = Table(_COLUMNS, [_row(cloud, *each) for each in found])
    elif console.digests:
        groups = digest.grouped(
            found, lambda e: (e[0].project, e[0].verdict, e[1])
        )
        table = Table(
            _SHORT_COLUMNS, [_short_row(cloud, group) for group in groups]
        )
    else:
        table = Table(
            _SHORT_COLUMNS, [_short_row(cloud, [each]) for each in found]
        )
    return Report(table, summaries.caveats(audit, connection.is_a_file))


def _row(cloud: CloudIndex, pair: Pair, route: str) -> list[Cell]:
    project, provider, verdict = pair
    machine = cloud.node_of.get(provider.uuid) or provider
    name = cloud.projects[project].name
    return [project, name, provider.uuid, machine.name, verdict.value, route]


def _short_row(cloud: CloudIndex, group: list[tuple[Pair, str]]) -> list[Cell]:
    ((project, _, verdict), route), *_ = group
    names = sorted(
        labels.provider(cloud, pair.provider.uuid) for pair, _ in group
    )
    machines = labels.listed(names[:_EXAMPLES], len(names))
    return [
        labels.project(cloud, project),
        verdict.value,
        f'{machines}: {route}',
    ]

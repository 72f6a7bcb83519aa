"""``tenancy access list``."""

from typing import NamedTuple

from osc_tenancy.cli import summaries
from osc_tenancy.cli.report import Cell, Report, Table
from osc_tenancy.cli.running import Invocation
from osc_tenancy.core.access import pairs
from osc_tenancy.core.access.explain import Explainer
from osc_tenancy.core.access.pairs import Pair
from osc_tenancy.core.access.verdicts import Verdict
from osc_tenancy.core.grouping import grouped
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


class _Line(NamedTuple):
    """A pair for people, to whom a leased node is not the lessee's own."""

    project: str
    provider: str
    verdict: str
    route: str

    @classmethod
    def of(cls, explain: Explainer, pair: Pair, route: str) -> _Line:
        project, provider, verdict = pair
        is_own = verdict is Verdict.OWN
        word = explain.tenure(project, provider) if is_own else verdict.value
        return cls(project, provider.uuid, word, route)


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
    else:
        lines = [_Line.of(explain, *each) for each in found]
        groups = [[line] for line in lines]
        if console.digests:
            groups = grouped(
                lines, lambda line: (line.project, line.verdict, line.route)
            )
        table = Table(
            _SHORT_COLUMNS, [_short_row(cloud, group) for group in groups]
        )
    return Report(table, summaries.caveats(audit, connection.is_a_file))


def _row(cloud: CloudIndex, pair: Pair, route: str) -> list[Cell]:
    project, provider, verdict = pair
    machine = cloud.node_of.get(provider.uuid) or provider
    name = cloud.projects[project].name
    return [project, name, provider.uuid, machine.name, verdict.value, route]


def _short_row(cloud: CloudIndex, group: list[_Line]) -> list[Cell]:
    first = group[0]
    names = sorted(labels.provider(cloud, line.provider) for line in group)
    machines = labels.listed(names[:_EXAMPLES], len(names))
    return [
        labels.project(cloud, first.project),
        first.verdict,
        f'{machines}: {first.route}',
    ]

"""Time what a tenant waits for: a whole request to Nova's real scheduler."""

from collections import abc
import statistics
import typing

import prettytable

from tools import sandbox
from tools.benchmark import fleets, measure, owner_filter

_NOVA_DEFAULT, _EVERY_NODE = 1000, 20_000
_WEIGHERS = [
    'nova.scheduler.weights.all_weighers',
    'osc_tenancy.scheduler.NodeOwnerWeigher',
]


class SetUp(typing.NamedTuple):
    name: str
    modes: tuple[str, ...]
    max_placement_results: int
    track_instance_changes: bool = True
    #: The flavor requires the owner's trait, and so fits no shared node.
    own_flavor: bool = False


_BOTH = 'prefilter', 'owner-filter'
#: Stock Nova, and what the manual recommends for a large fleet.
RECOMMENDED = (
    SetUp('stock Nova', (), _NOVA_DEFAULT),
    SetUp('pre-filter', ('prefilter',), _NOVA_DEFAULT),
    SetUp('both', _BOTH, _EVERY_NODE),
    SetUp('both, own flavor', _BOTH, _EVERY_NODE, own_flavor=True),
)
OTHERS = (
    SetUp('owner filter', ('owner-filter',), _EVERY_NODE),
    SetUp('stock Nova', (), _EVERY_NODE),
    SetUp('stock Nova', (), _NOVA_DEFAULT, track_instance_changes=False),
    SetUp('both', _BOTH, _EVERY_NODE, track_instance_changes=False),
)


def report(
    box: sandbox.Sandbox,
    fleet: fleets.Fleet,
    set_ups: abc.Iterable[SetUp],
    runs: int,
) -> str:
    """Time one owner's requests, with every node free and fit for them."""
    project = fleet.projects[len(fleet.projects) // 10]
    own = {node.uuid for node in fleet.nodes if node.owner == project}
    shared = {node.uuid for node in fleet.nodes if not node.owner}
    table = prettytable.PrettyTable(
        ['', 'max results', 'tracking', 'wall s', 'times as fast', 'CPU s']
    )
    table.align = 'r'
    table.align[''] = 'l'
    stock = None
    for set_up in set_ups:
        allowed = own | shared if set_up.modes else None
        wall, cpu = _time(box, set_up, project, allowed, runs)
        stock = stock or wall
        table.add_row(
            [
                set_up.name,
                set_up.max_placement_results,
                set_up.track_instance_changes,
                f'{wall:.2f}',
                f'{stock / wall:.1f}',
                f'{cpu:.2f}',
            ]
        )
    return (
        f'A request: {fleet}; the project owns {len(own):,}, '
        f'and {len(shared):,} are shared\n{table}'
    )


def _time(
    box: sandbox.Sandbox,
    set_up: SetUp,
    project: str,
    allowed: set[str] | None,
    runs: int,
) -> tuple[float, float]:
    """Return a request's median wall time, and the services' median CPU."""
    options: dict[str, dict[str, object]] = {
        'scheduler': {'max_placement_results': set_up.max_placement_results}
    }
    if 'owner-filter' in set_up.modes:
        options['filter_scheduler'] = {'weight_classes': _WEIGHERS}
        options['tenancy'] = owner_filter.PATIENT
    box.configure_scheduler(*set_up.modes, options=options)
    if set_up.track_instance_changes:
        box.report_instances()
    if 'owner-filter' in set_up.modes:
        # A worker's first request lists the fleet.
        box.time_request(project)
    traits = [f'CUSTOM_OWNER_{project.upper()}'] if set_up.own_flavor else []
    walls, cpus = [], []
    for _ in range(runs):
        before = measure.cpu_used(box.pids)
        chosen, seconds = box.time_request(project, traits)
        after = measure.cpu_used(box.pids)
        if allowed is not None and chosen not in allowed:
            raise sandbox.SandboxError(f'{set_up.name} chose a foreign node.')
        walls.append(seconds)
        cpus.append(sum(after.values()) - sum(before.values()))
    return statistics.median(walls), statistics.median(cpus)

"""Time the scheduler filter, which is no process of its own."""

import statistics

from tools import sandbox
from tools.benchmark import fleets

_WARM_RUNS = 200


def report(box: sandbox.Sandbox, fleet: fleets.Fleet) -> str:
    project = fleet.projects[len(fleet.projects) // 10]
    lines = [
        f'Owner filter: {fleet}',
        '  candidates  unowned  cold ms  warm ms  worst warm ms',
    ]
    for count, unowned in (1_000, 'open'), (1_000, 'closed'), (10, 'open'):
        options = {'cache_seconds': 600, 'unowned_nodes': unowned}
        box.configure_scheduler('owner-filter', options={'tenancy': options})
        nodes = [node.uuid for node in fleet.nodes[:count]]
        runs = box.run_owner_filter(project, nodes, 1 + _WARM_RUNS)
        if not any(run['passed'] for run in runs) and count > 10:
            raise sandbox.SandboxError('The filter passed nothing.')
        cold, *warm = (1000 * run['seconds'] for run in runs)
        lines.append(
            f'  {len(nodes):10,}  {unowned:7}  {cold:7.0f}  '
            f'{statistics.median(warm):7.2f}  {max(warm):13.2f}'
        )
    return '\n'.join(lines)

"""Time the scheduler filter, which is no process of its own."""

import statistics

import prettytable

from tools import sandbox
from tools.benchmark import fleets, seed

#: On a busy machine, a listing can outlast the filter's default timeout.
PATIENT: dict[str, object] = {'timeout': 200}
# How many nodes have just changed, and how many requests are then timed. The
# last is more than a page, so each of its requests lists the fleet.
_RUNS = {0: 30, 20: 30, 100: 30, 500: 30, 1500: 4}


def report(box: sandbox.Sandbox, fleet: fleets.Fleet) -> str:
    """Time requests with every node as a candidate."""
    project = fleet.projects[len(fleet.projects) // 10]
    nodes = [node.uuid for node in fleet.nodes]
    table = prettytable.PrettyTable(
        ['just changed', 'listing ms', 'next ms', 'later ms', 'our CPU ms']
    )
    table.align = 'r'
    box.configure_scheduler('owner-filter', options={'tenancy': PATIENT})
    for changed, count in _RUNS.items():
        seed.stamp_nodes(box, changed)
        # A filter's first request is one listing of the fleet. The next one
        # finds out how many nodes have changed.
        runs = box.run_owner_filter(project, nodes, 1 + count)
        if not all(run['passed'] for run in runs):
            raise sandbox.SandboxError('The filter passed nothing.')
        listing, second, *later = (1000 * run['seconds'] for run in runs)
        # The rest of a later request is spent waiting for Ironic.
        ours = statistics.median(1000 * run['cpu'] for run in runs[2:])
        times = listing, second, statistics.median(later), ours
        table.add_row([changed, *map(round, times)])
    return f'Owner filter: {fleet}\n{table}'

"""Time the scheduler filter, which is no process of its own."""

import datetime
import statistics

from tools import sandbox
from tools.benchmark import fleets

_RUNS = 30


def report(box: sandbox.Sandbox, fleet: fleets.Fleet) -> str:
    """Time requests with default options, and every node as a candidate."""
    project = fleet.projects[len(fleet.projects) // 10]
    nodes = [node.uuid for node in fleet.nodes]
    lines = [
        f'Owner filter: {fleet}',
        '  just changed  listing ms  request ms  worst ms  ratio',
    ]
    box.configure_scheduler('owner-filter')
    for changed in 0, 20, 100, 500:
        _stamp(box, changed)
        # A filter's first request is one listing of the fleet.
        runs = box.run_owner_filter(project, nodes, 1 + _RUNS)
        if not all(run['passed'] for run in runs):
            raise sandbox.SandboxError('The filter passed nothing.')
        listing, *later = (1000 * run['seconds'] for run in runs)
        median = statistics.median(later)
        lines.append(
            f'  {changed:12,}  {listing:10.0f}  {median:10.1f}  '
            f'{max(later):8.1f}  {listing / median:5.0f}'
        )
    return '\n'.join(lines)


def _stamp(box: sandbox.Sandbox, changed: int) -> None:
    """Date this many nodes now, and the others yesterday."""
    now = datetime.datetime.now(datetime.UTC)
    for test, when in ('>', now - datetime.timedelta(days=1)), ('<=', now):
        box.db.execute(
            'ironic',
            f'UPDATE nodes SET updated_at = ? WHERE id {test} ?',
            f'{when:%Y-%m-%d %H:%M:%S}',
            changed,
        )

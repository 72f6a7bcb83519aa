"""``tenancy snapshot save``."""

from osc_tenancy.cli.connection import Connection
from osc_tenancy.cli.report import Report
from osc_tenancy.cloud.reader import Wanted
from osc_tenancy.core.state import labels
from osc_tenancy.files import snapshots


def run(path: str, connection: Connection) -> Report:
    snapshot = connection.snapshot(Wanted(all_occupants=True, room=True))
    snapshots.save(path, snapshot)
    summary = (
        f'Saved {labels.counted(snapshot.nodes, "node")} and '
        f'{labels.counted(snapshot.projects, "project")} to {path}.'
    )
    return Report(None, [summary], newsworthy=False)

"""``tenancy list``."""

import argparse

from osc_tenancy.cli import summaries
from osc_tenancy.cli.connection import Connection
from osc_tenancy.cli.console import Console
from osc_tenancy.cli.report import Report, Table
from osc_tenancy.cli.stated import Stated
from osc_tenancy.core.access import counts
from osc_tenancy.core.state import labels

_COLUMNS = 'Owned', 'Leased', 'Reachable', 'Wrongly Reachable', 'Locked Out'
_SHORT_COLUMNS = 'Owned', 'Leased', 'Reachable', 'Wrongly', 'Locked Out'


def run(
    options: argparse.Namespace, connection: Connection, console: Console
) -> Report:
    stated = Stated(options)
    audit = stated.audit(stated.read(connection, stated.wanted(traits=False)))
    counted = counts.by_project(audit.verdicts)
    if console.compact:
        table = Table(
            ('Project', *_SHORT_COLUMNS),
            [
                (labels.project(audit.cloud, p.id), *rest)
                for p, *rest in counted
            ],
        )
    else:
        table = Table(
            ('ID', 'Name', *_COLUMNS),
            [(p.id, p.name, *rest) for p, *rest in counted],
        )
    return Report(table, summaries.caveats(audit, options.snapshot))

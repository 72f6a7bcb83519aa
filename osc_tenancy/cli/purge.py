"""``tenancy purge``."""

import argparse

from osc_tenancy.cli import summaries
from osc_tenancy.cli.connection import Connection
from osc_tenancy.cli.console import Console
from osc_tenancy.cli.report import Report
from osc_tenancy.cli.stated import Stated
from osc_tenancy.cli.writing import WritePath
from osc_tenancy.cloud import leftovers
from osc_tenancy.cloud.reader import Wanted
from osc_tenancy.core import exit_codes, purge
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.gate import Plan
from osc_tenancy.core.state import labels, layers
from osc_tenancy.core.state.settings import REQUIRED_OPTION
from osc_tenancy.core.state.snapshot import Aggregate, Snapshot


def run(
    options: argparse.Namespace, connection: Connection, console: Console
) -> Report:
    path, stated = WritePath(options, connection, console), Stated(options)

    def wanted(found: list[Aggregate]) -> Wanted:
        # Traits may be left from before they were turned off.
        return stated.wanted()(found)._replace(traits=True)

    def plan(snapshot: Snapshot, shown: list[Change] | None = None) -> Plan:
        return purge.plan(stated.audit(snapshot).verdicts, shown)

    audit = stated.audit(stated.read(connection, wanted))
    if not options.dry_run:
        layers.refuse_contradictions(audit.settings, audit.snapshot)
    planned, warnings = purge.plan(audit.verdicts), []
    if stranded := audit.cloud.numbering.ids(purge.left_with_nothing(planned)):
        cause = (
            f'First turn off {REQUIRED_OPTION}.'
            if audit.verdicts.settings.unconfined_reach_nothing
            else 'Aggregates of yours confine them.'
        )
        who = labels.projects(audit.cloud, stranded)
        warnings.append(f'This leaves {who} with nowhere to boot. {cause}')
    confirmed = options.yes or console.can_ask
    if planned.ready and not (confirmed or options.dry_run):
        written = path.preview(planned)
        warnings.append('To go ahead without a terminal, give --yes.')
    else:
        written = path.carry_out(planned, wanted, plan, warnings)
    if written.after or (
        options.yes and not (options.dry_run or planned.ready)
    ):
        warnings += leftovers.remove(connection.services, audit.verdicts)
        warnings.append('Stop cron too, or the next heal brings it all back.')
    remarks = warnings + summaries.caveats(audit, options.snapshot)
    return path.report(
        written, exit_codes.of_writing(written.outcomes), remarks
    )

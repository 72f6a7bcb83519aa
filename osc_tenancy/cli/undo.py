"""``tenancy undo``."""

import argparse

from osc_tenancy.cli.connection import Connection
from osc_tenancy.cli.console import Console
from osc_tenancy.cli.report import Report
from osc_tenancy.cli.writing import WritePath
from osc_tenancy.cloud.reader import Wanted
from osc_tenancy.core import exit_codes, undo
from osc_tenancy.core.plan.changes import TRAIT_KINDS, Change
from osc_tenancy.core.plan.gate import Plan
from osc_tenancy.core.state import layers, stored
from osc_tenancy.core.state.snapshot import Aggregate, Snapshot
from osc_tenancy.files import journal


def run(
    file: str,
    options: argparse.Namespace,
    connection: Connection,
    console: Console,
) -> Report:
    path, record = WritePath(options, connection, console), journal.load(file)
    connection.require_cloud(record.cloud, file)
    needed = Wanted(
        hosts=record.settings.host_filter,
        traits=any(change.kind in TRAIT_KINDS for change in record.written),
        members_of={
            each
            for change in record.written
            if change.aggregate
            for each in (change.aggregate, change.aggregate_name)
        },
    )

    def wanted(found: list[Aggregate]) -> Wanted:
        settings = layers.applied(record.settings, stored.values(found))
        return needed._replace(hosts=needed.hosts or settings.host_filter)

    def plan(snapshot: Snapshot, shown: list[Change] | None = None) -> Plan:
        if record.before:
            return undo.plan(snapshot, record, shown)
        untouched = connection.services.ironic.unchanged_since(
            record.started_at
        )
        inferred = undo.with_inferred_before(record, snapshot, untouched)
        return undo.plan(snapshot, inferred, shown)

    written = path.carry_out(plan(connection.snapshot(wanted)), wanted, plan)
    return path.report(written, exit_codes.of_writing(written.outcomes))

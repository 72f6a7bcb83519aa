"""``tenancy undo``."""

import os
from typing import override

from osc_tenancy.cli import rows, summaries
from osc_tenancy.cli.job import Job, Written
from osc_tenancy.cli.report import Report
from osc_tenancy.cli.running import Invocation
from osc_tenancy.cli.writing import WritePath
from osc_tenancy.cloud.reader import Wanted
from osc_tenancy.core import undo
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.gate import Plan
from osc_tenancy.core.plan.kinds import TRAIT_KINDS, Kind
from osc_tenancy.core.state import layers, stored
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.snapshot import Aggregate, Snapshot
from osc_tenancy.files import journal


def run_undo(run: Invocation, file: str) -> Report:
    path, record = WritePath(run), journal.load(file)
    run.connection.require_cloud(record.cloud, file)
    job = _Undo(run, record)
    job.command += f' {os.path.basename(file)}'
    return path.report(path.carry_out(job))


class _Undo(Job):
    def __init__(self, run: Invocation, record: undo.Record) -> None:
        super().__init__(run)
        self._record = record

    @override
    def wanted(self, found: list[Aggregate]) -> Wanted:
        then, written = self._record.settings, self._record.written
        now = layers.applied(then, stored.values(found))
        # With a host, Nova moves one of its nodes, in any mode.
        moves_hosts = any(change.kind is Kind.HOST for change in written)
        return Wanted(
            hosts=moves_hosts or then.host_filter or now.host_filter,
            traits=any(change.kind in TRAIT_KINDS for change in written),
            members_of={
                each
                for change in written
                if change.aggregate
                for each in (change.aggregate, change.aggregate_name)
            },
            dedicated=then.dedicated_aggregates,
            children={c.target for c in written if c.kind is Kind.HOLDER},
        )

    @override
    def plan(self, snapshot: Snapshot, shown: list[Change] | None) -> Plan:
        record = self._record
        if not record.before:
            ironic = self.connection.services.ironic
            untouched = ironic.unchanged_since(record.started_at)
            record = undo.with_inferred_before(record, snapshot, untouched)
        return undo.plan(snapshot, record, shown)

    @override
    def shortfalls(self, written: Written) -> list[str]:
        if not written.after:
            return []  # The plan itself is all that is left to reverse.
        cloud = CloudIndex(written.after)
        left = undo.unreversed(cloud, self._record)
        return summaries.of_shortfalls(
            [f'Still to do: {rows.describe(cloud, c)}.' for c in left], written
        )

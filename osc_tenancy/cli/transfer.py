"""``tenancy node transfer``."""

import argparse

from osc_tenancy import errors
from osc_tenancy.cli import deciding, summaries
from osc_tenancy.cli.connection import Connection
from osc_tenancy.cli.console import Console
from osc_tenancy.cli.report import Report
from osc_tenancy.cli.stated import Stated
from osc_tenancy.cli.writing import WritePath
from osc_tenancy.core import exit_codes, transfer
from osc_tenancy.core.audit import Audit
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.gate import Plan
from osc_tenancy.core.state import lookup
from osc_tenancy.core.state.snapshot import Snapshot


def run(
    texts: list[str],
    holders: transfer.Holders,
    options: argparse.Namespace,
    connection: Connection,
    console: Console,
) -> Report:
    path, stated = WritePath(options, connection, console), Stated(options)
    audit = stated.audit(stated.read(connection))
    names = lookup.Lookup(audit.snapshot, options.project_domain)
    nodes = frozenset(
        lookup.one('node', text, names.machines(text)) for text in texts
    )
    if others := nodes - audit.cloud.nodes.keys():
        name = audit.cloud.providers[min(others)].name
        raise errors.TenancyError(
            f'{name} is no Ironic node, so it has no owner.'
        )
    ids = {
        field: None if text is None else names.project(text)
        for field, text in holders.items()
    }
    audit, remarks = deciding.settled(
        audit, True, options, connection, console
    )

    def replan(newer: Snapshot, shown: list[Change]) -> Plan:
        fresh = Audit(newer, audit.settings, audit.selection)
        return transfer.plan(
            fresh, nodes.intersection(fresh.cloud.nodes), ids, shown
        )

    written = path.carry_out(
        transfer.plan(audit, nodes, ids), stated.wanted(), replan
    )
    remarks += summaries.caveats(audit, options.snapshot)
    return path.report(
        written, exit_codes.of_writing(written.outcomes), remarks
    )

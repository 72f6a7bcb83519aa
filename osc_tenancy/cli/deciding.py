"""What a command that writes goes by: stored settings, and a probe."""

import argparse

from msgspec.structs import replace

from osc_tenancy import errors
from osc_tenancy.cli import probe
from osc_tenancy.cli.connection import Connection
from osc_tenancy.cli.console import Console
from osc_tenancy.core.audit import Audit
from osc_tenancy.core.state import layers, stored

_WILL_PROBE = (
    'A real run first asks the scheduler what it enforces, which may change '
    'this plan. --no-probe skips that.'
)


def settled(
    audit: Audit,
    has_changes: bool,
    options: argparse.Namespace,
    connection: Connection,
    console: Console,
) -> tuple[Audit, list[str]]:
    """Return the audit to plan by, and what a dry run should say of that."""
    remarks = []
    try:
        layers.refuse_contradictions(audit.settings, audit.snapshot)
    except errors.TenancyError as refusal:
        if not options.dry_run:
            raise
        remarks.append(f'A real run would stop here. {refusal}')
    if options.probe is False or not audit.enforcement.calls_for_a_probe(
        has_changes
    ):
        return audit, remarks
    if options.dry_run:
        return audit, [*remarks, _WILL_PROBE]
    try:
        # A snapshot leaves out the aggregates of killed probes.
        found = connection.services.nova.aggregates()
        seen = probe.observe(connection, console, found)
    except errors.TenancyError as error:
        console.say(f'{error} Going on without a probe.')
        return audit, remarks
    probed = stored.with_observation(
        replace(audit.snapshot, killed_probes=()), seen
    )
    return Audit(probed, audit.settings, audit.selection), remarks

import argparse
from typing import TYPE_CHECKING, override

from osc_tenancy.v1 import base, flags

if TYPE_CHECKING:
    from osc_tenancy.cli.connection import Connection
    from osc_tenancy.cli.console import Console
    from osc_tenancy.cli.report import Report


class Probe(base.ShowOne):
    """Ask Nova's scheduler what it enforces, and record that in the cloud.

    It sends a few requests that are bound to fail, from a temporary project,
    and never builds a server. Exits 0 if something is enforced, 3 if nothing
    is or less than before, and 1 if it could not tell.
    """

    example = 'probe'
    accepts = flags.LOCK_TIMEOUT, *flags.CONNECTING

    @override
    def report(
        self,
        options: argparse.Namespace,
        connection: Connection,
        console: Console,
    ) -> Report:
        from osc_tenancy.cli import probe

        return probe.run(connection, console)

import argparse
from typing import TYPE_CHECKING, override

from osc_tenancy.v1 import base, flags

if TYPE_CHECKING:
    from osc_tenancy.cli.connection import Connection
    from osc_tenancy.cli.console import Console
    from osc_tenancy.cli.report import Report


class ListAccess(base.Lister):
    """List who can land on which machine, and through what.

    With neither --node nor --project, it lists the private nodes only.
    """

    example = 'access list --project acme -f csv'
    accepts = (
        flags.LONG,
        *flags.JUDGING,
        *flags.NARROWING,
        *flags.CONNECTING,
        flags.SNAPSHOT,
    )

    @override
    def report(
        self,
        options: argparse.Namespace,
        connection: Connection,
        console: Console,
    ) -> Report:
        from osc_tenancy.cli import access

        return access.run(options, connection, console)

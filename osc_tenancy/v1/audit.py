import argparse
from typing import TYPE_CHECKING, override

from osc_tenancy.v1 import base, flags

if TYPE_CHECKING:
    from osc_tenancy.cli.connection import Connection
    from osc_tenancy.cli.console import Console
    from osc_tenancy.cli.report import Report


class Audit(base.Lister):
    """Find where Nova's scheduler disagrees with Ironic's node owners.

    Never writes. Exits 0 if clean, 3 on findings, and 1 if it could not tell.
    """

    example = 'audit --project acme --long'
    accepts = (
        flags.LONG,
        *flags.JUDGING,
        *flags.NARROWING,
        *flags.HOLDING,
        *flags.CHECKING,
        *flags.MONITORING,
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
        from osc_tenancy.cli import audit

        return audit.run(options, connection, console)

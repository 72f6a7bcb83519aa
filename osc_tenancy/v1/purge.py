import argparse
from typing import TYPE_CHECKING, override

from osc_tenancy.v1 import base, flags

if TYPE_CHECKING:
    from osc_tenancy.cli.connection import Connection
    from osc_tenancy.cli.console import Console
    from osc_tenancy.cli.report import Report


class Purge(base.Lister):
    """Remove every aggregate, marker and trait that osc-tenancy has made.

    This reopens the leaks that heal has closed. It shows them and asks, and
    without a terminal it needs --yes. Exits 0 only if nothing of ours is left.
    """

    example = 'purge --dry-run'
    accepts = (
        flags.DRY_RUN,
        flags.YES,
        flags.LONG,
        flags.PROBE,
        flags.JOURNAL,
        flags.LOCK_TIMEOUT,
        *flags.SCHEDULING,
        *flags.ENTITLING,
        flags.PROJECT_DOMAIN,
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
        from osc_tenancy.cli import purge

        return purge.run(options, connection, console)

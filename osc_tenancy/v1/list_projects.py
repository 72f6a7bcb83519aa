import argparse
from typing import TYPE_CHECKING, override

from osc_tenancy.v1 import base, flags

if TYPE_CHECKING:
    from osc_tenancy.cli.connection import Connection
    from osc_tenancy.cli.console import Console
    from osc_tenancy.cli.report import Report


class ListProjects(base.Lister):
    """Count the nodes that each project holds, reaches and cannot reach."""

    example = "list --sort-column 'Locked Out'"
    accepts = (*flags.JUDGING, *flags.CONNECTING, flags.SNAPSHOT)

    @override
    def report(
        self,
        options: argparse.Namespace,
        connection: Connection,
        console: Console,
    ) -> Report:
        from osc_tenancy.cli import list_projects

        return list_projects.run(options, connection, console)

import argparse
from typing import TYPE_CHECKING, override

from osc_tenancy.v1 import base, flags

if TYPE_CHECKING:
    from osc_tenancy.cli.connection import Connection
    from osc_tenancy.cli.console import Console
    from osc_tenancy.cli.report import Report


class ShowNode(base.ShowOne):
    """Explain who can land on a node, and why."""

    example = 'node show rack1-u12'
    accepts = (
        flags.LONG,
        *flags.JUDGING,
        *flags.HOLDING,
        *flags.CONNECTING,
        flags.SNAPSHOT,
    )

    @override
    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            'subject', metavar='<node>', help='Node or VM host (name or ID)'
        )
        return parser

    @override
    def report(
        self,
        options: argparse.Namespace,
        connection: Connection,
        console: Console,
    ) -> Report:
        from osc_tenancy.cli import show

        return show.node(self.args.subject, options, connection, console)

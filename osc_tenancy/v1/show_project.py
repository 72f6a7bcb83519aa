import argparse
from typing import TYPE_CHECKING, override

from osc_tenancy.v1 import base, flags

if TYPE_CHECKING:
    from osc_tenancy.cli.connection import Connection
    from osc_tenancy.cli.console import Console
    from osc_tenancy.cli.report import Report


class ShowProject(base.ShowOne):
    """Explain where a project can land, and why."""

    example = 'project show acme --flavor bm.large'
    accepts = (
        flags.LONG,
        *flags.JUDGING,
        *flags.HOLDING,
        *flags.CHECKING,
        *flags.CONNECTING,
        flags.SNAPSHOT,
    )

    @override
    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            'subject', metavar='<project>', help='Project (name or ID)'
        )
        parser.add_argument(
            '--flavor',
            metavar='<flavor>',
            help='Also say which machines fit this flavor (name or ID)',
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

        return show.project(
            self.args.subject, self.args.flavor, options, connection, console
        )

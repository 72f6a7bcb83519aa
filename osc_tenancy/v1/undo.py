import argparse
from typing import TYPE_CHECKING, override

from osc_tenancy.v1 import base, flags

if TYPE_CHECKING:
    from osc_tenancy.cli.connection import Connection
    from osc_tenancy.cli.console import Console
    from osc_tenancy.cli.report import Report


class Undo(base.Lister):
    """Reverse a run, and leave later changes by others alone."""

    example = 'undo --dry-run journal.jsonl'
    accepts = (
        flags.DRY_RUN,
        flags.YES,
        flags.LONG,
        flags.PROBE,
        flags.JOURNAL,
        flags.LOCK_TIMEOUT,
        *flags.CONNECTING,
    )

    @override
    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            'file', metavar='<journal>', help='Journal of the run to reverse'
        )
        return parser

    @override
    def report(
        self,
        options: argparse.Namespace,
        connection: Connection,
        console: Console,
    ) -> Report:
        from osc_tenancy.cli import undo

        return undo.run(self.args.file, options, connection, console)

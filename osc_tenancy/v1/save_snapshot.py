import argparse
from typing import TYPE_CHECKING

from osc_tenancy.v1 import base, flags

if TYPE_CHECKING:
    from osc_tenancy.cli import invocation, report


class SaveSnapshot(base.Command):
    """Save what the other commands read, for use without the cloud."""

    accepts = flags.CONNECTING

    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        parser.add_argument('file', metavar='<file>', help='File to write')
        return parser

    def report(self, call: 'invocation.Invocation') -> 'report.Report':
        from osc_tenancy.cli import auditing

        return auditing.save_snapshot(call)

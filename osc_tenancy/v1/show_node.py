import argparse
from typing import TYPE_CHECKING

from osc_tenancy.v1 import base, flags

if TYPE_CHECKING:
    from osc_tenancy.cli import invocation, report


class ShowNode(base.ShowOne):
    """Explain who can land on a node, and why."""

    accepts = (*flags.JUDGING, *flags.CONNECTING, flags.SNAPSHOT)

    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            'subject', metavar='<node>', help='Node or VM host (name or ID)'
        )
        return parser

    def report(self, call: 'invocation.Invocation') -> 'report.Report':
        from osc_tenancy.cli import explaining

        return explaining.show_node(call)

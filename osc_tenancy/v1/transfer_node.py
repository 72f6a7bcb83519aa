import argparse
from typing import TYPE_CHECKING, override

from osc_tenancy.v1 import base, flags

if TYPE_CHECKING:
    from osc_tenancy.cli.connection import Connection
    from osc_tenancy.cli.console import Console
    from osc_tenancy.cli.report import Report


class TransferNode(base.Lister):
    """Give nodes another owner or lessee, with no moment of leak.

    It closes each node to those who lose it, changes Ironic, and then opens it
    to those who gain it. Exits 0 only if Ironic and the scheduler then agree
    with what was asked, and 3 if a node is occupied, busy or out of reach.
    """

    example = 'node transfer rack1-u12 rack1-u13 --to acme'
    accepts = (
        flags.DRY_RUN,
        flags.YES,
        flags.LONG,
        *flags.CHECKING,
        flags.JOURNAL,
        flags.LOCK_TIMEOUT,
        *flags.JUDGING,
        *flags.CONNECTING,
        flags.SNAPSHOT,
    )

    @override
    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            'nodes', metavar='<node>', nargs='*', help='Node (name or ID)'
        )
        parser.add_argument(
            '--from',
            dest='former',
            metavar='<project>',
            help='Take every node that this project owns or leases, and '
            'change only its own place on each',
        )
        form = parser.add_mutually_exclusive_group(required=True)
        form.add_argument(
            '--to',
            metavar='<project>',
            help='Make this project the owner, and leave any lease as it is',
        )
        form.add_argument(
            '--lease-to',
            metavar='<project>',
            help='Make this project the lessee',
        )
        form.add_argument(
            '--end-lease', action='store_true', help='Clear the lessee'
        )
        form.add_argument(
            '--release',
            action='store_true',
            help='Clear owner and lessee, which makes the node shared',
        )
        return parser

    @override
    def report(
        self,
        options: argparse.Namespace,
        connection: Connection,
        console: Console,
    ) -> Report:
        from osc_tenancy.cli import transfer

        args, holders = self.args, dict[str, str | None]()
        if args.to is not None or args.release:
            holders['owner'] = args.to
        if args.to is None:
            holders['lessee'] = args.lease_to
        request = transfer.Request(args.nodes, args.former, holders)
        return transfer.run(request, options, connection, console)

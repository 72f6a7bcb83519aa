import argparse
from typing import TYPE_CHECKING, override

from osc_tenancy.v1 import base, flags

if TYPE_CHECKING:
    from osc_tenancy.cli.connection import Connection
    from osc_tenancy.cli.console import Console
    from osc_tenancy.cli.report import Report


class SetSettings(base.Command):
    """Store settings in the cloud, for every login and cron job to use.

    A repeatable setting's values replace all that was stored for it.
    """

    example = 'settings set --lessee exclusive'
    accepts = (
        *flags.STORABLE,
        flags.PROJECT_DOMAIN,
        flags.LOCK_TIMEOUT,
        *flags.CONNECTING,
    )

    @override
    def report(
        self,
        options: argparse.Namespace,
        connection: Connection,
        console: Console,
    ) -> Report:
        from osc_tenancy.cli import settings

        # Only what was typed is stored, and nothing from clouds.yaml.
        return settings.set_some(self.args, connection, console)


class UnsetSettings(base.Command):
    """Remove settings that are stored in the cloud."""

    example = 'settings unset --lessee'
    accepts = flags.LOCK_TIMEOUT, *flags.CONNECTING

    @override
    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        for flag in flags.STORABLE:
            parser.add_argument(
                f'--{flag.name}',
                dest='names',
                action='append_const',
                const=flag.name,
                help=f'Remove the stored --{flag.name}',
            )
        return parser

    @override
    def report(
        self,
        options: argparse.Namespace,
        connection: Connection,
        console: Console,
    ) -> Report:
        from osc_tenancy.cli import settings

        return settings.unset(self.args.names, connection, console)


class ShowSettings(base.ShowOne):
    """Show the settings stored in the cloud, and the last probe's result."""

    example = 'settings show -f yaml'
    accepts = flags.CONNECTING

    @override
    def report(
        self,
        options: argparse.Namespace,
        connection: Connection,
        console: Console,
    ) -> Report:
        from osc_tenancy.cli import settings

        return settings.show(connection, console)

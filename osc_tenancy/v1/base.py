"""What the commands share: flags, a late login, a summary and an exit code."""

import abc
import argparse
from collections.abc import Sequence
import contextlib
import io
import os
import shlex
import sys
from typing import TYPE_CHECKING, Any, ClassVar, override

from osc_lib.command import command

from osc_tenancy.v1 import flags

if TYPE_CHECKING:
    from osc_tenancy.cli.connection import Connection
    from osc_tenancy.cli.console import Console
    from osc_tenancy.cli.report import Report
    from osc_tenancy.cloud.signals import Signals

# A command that we suggest repeats these flags, if they were given.
_CARRIED_OVER = (
    *flags.JUDGING,
    *flags.NARROWING,
    *flags.HOLDING,
    *flags.CHECKING,
    *flags.CONNECTING,
    flags.SNAPSHOT,
)


class Command(command.Command):
    # The shell would log in before it parses --snapshot, and with no timeout.
    # So each command logs in by itself, if and when it needs to.
    auth_required = False
    accepts: ClassVar[Sequence[flags.Flag]] = ()
    #: What follows ``openstack tenancy`` in the example that --help shows.
    example: ClassVar[str]

    @override
    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        # An example must stay on its own line, to be copied.
        parser.formatter_class = argparse.RawDescriptionHelpFormatter
        flags.add_all(parser, self.accepts)
        return parser

    @override
    def get_epilog(self) -> str:
        # cliff would scan every installed package for its name, on each run.
        return (
            f'Example::\n\n  openstack tenancy {self.example}\n\n'
            'This command is provided by the osc-tenancy plugin.'
        )

    @abc.abstractmethod
    def report(
        self,
        options: argparse.Namespace,
        connection: Connection,
        console: Console,
    ) -> Report:
        """Do the work. Import what that takes here, not at the top."""

    @override
    def run(self, parsed_args: argparse.Namespace) -> int:
        from osc_tenancy.cli import running
        from osc_tenancy.cli.connection import Connection
        from osc_tenancy.cli.console import Console
        from osc_tenancy.v1 import block, monitoring

        self.args, shell = parsed_args, self._shell
        # Python has None for a stream that was closed when it started.
        for stream in 'stdin', 'stdout', 'stderr':
            if getattr(shell, stream) is None:
                setattr(sys, stream, io.StringIO())
                setattr(shell, stream, getattr(sys, stream))
        console = Console(
            parsed_args,
            (shell.stdin, shell.stdout, shell.stderr),
            self._suggest,
        )
        name = (self.cmd_name or '').removeprefix('tenancy ')
        in_block = shell.cloud.config.get('tenancy')

        def work(signals: Signals) -> Report:
            options = block.merge(parsed_args, self.accepts, in_block)
            connection = Connection(
                shell, self._log_in, options, name, signals
            )
            with contextlib.closing(connection):
                report = self.report(options, connection, console)
            if report.table and console.prints(report.table):
                self._cells = console.cells(report.table)
                super(Command, self).run(parsed_args)
            return report

        return running.run(
            work,
            console,
            monitoring.metrics_file(parsed_args, in_block),
            name,
            shell.cloud,
        )

    @override
    def take_action(self, parsed_args: argparse.Namespace) -> Any:
        """Hand the rows to cliff, which formats and prints them."""
        return self._cells

    @property
    def _shell(self) -> Any:
        return self.app

    def _log_in(self) -> None:
        self.auth_required = True
        self._shell.prepare_to_run_command(self)

    def _suggest(self, name: str) -> str:
        given, words = self._shell.options, ['openstack']
        for flag, value, variable in (
            ('--os-cloud', given.cloud, 'OS_CLOUD'),
            ('--os-region-name', given.region_name, 'OS_REGION_NAME'),
        ):
            if value and value != os.environ.get(variable):
                words += flag, shlex.quote(value)
        carried = flags.CONNECTING if name == 'probe' else _CARRIED_OVER
        typed = flags.as_typed(self.args, carried)
        return ' '.join([*words, 'tenancy', name, *typed])


class Lister(Command, command.Lister):
    pass


class ShowOne(Command, command.ShowOne):
    @override
    def take_action(self, parsed_args: argparse.Namespace) -> Any:
        columns, [row] = super().take_action(parsed_args)
        return columns, row

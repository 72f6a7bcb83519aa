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

from osc_tenancy import flags
from osc_tenancy.v1 import arguments

if TYPE_CHECKING:
    from osc_tenancy.cli.report import Report
    from osc_tenancy.cli.running import Invocation
    from osc_tenancy.cloud.signals import Signals

# A command that we suggest repeats these flags, if they were given.
_CARRIED_OVER = (
    *flags.JUDGING,
    *flags.NARROWING,
    *flags.REMOVING,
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
    #: The metavar and the help of its one positional argument.
    subject: ClassVar[tuple[str, str] | None] = None

    @override
    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        # An example must stay on its own line, to be copied.
        parser.formatter_class = argparse.RawDescriptionHelpFormatter
        arguments.add(parser, self.accepts)
        if self.subject:
            metavar, text = self.subject
            parser.add_argument('subject', metavar=metavar, help=text)
        return parser

    @override
    def get_epilog(self) -> str:
        # cliff would scan every installed package for its name, on each run.
        return (
            f'Example::\n\n  openstack tenancy {self.example}\n\n'
            'This command is provided by the osc-tenancy plugin.'
        )

    @abc.abstractmethod
    def report(self, run: Invocation) -> Report:
        """Do the work. Import what that takes here, not at the top."""

    @override
    def run(self, parsed_args: argparse.Namespace) -> int:
        from osc_tenancy.cli import options, running
        from osc_tenancy.cli.connection import Connection
        from osc_tenancy.cli.console import Console

        self.args, shell = parsed_args, self._shell
        self._typed = typed = arguments.typed(parsed_args, self.accepts)
        # Python has None for a stream that was closed when it started, and
        # cliff uses both the shell's streams and those of sys.
        for stream in 'stdin', 'stdout', 'stderr':
            if getattr(shell, stream) is None:
                setattr(sys, stream, io.StringIO())
                setattr(shell, stream, getattr(sys, stream))
        streams = shell.stdin, shell.stdout, shell.stderr
        console = Console(parsed_args, streams, self._suggest)
        name = (self.cmd_name or '').removeprefix('tenancy ')
        in_block = shell.cloud.config.get('tenancy')

        def work(signals: Signals) -> Report:
            chosen = options.merge(typed, in_block, self.accepts)
            connection = Connection(
                shell, self._log_in, chosen.connecting, name, signals
            )
            with contextlib.closing(connection):
                run = running.Invocation(chosen, connection, console)
                report = self.report(run)
            if report.table and console.prints(report.table):
                self._cells = console.cells(report.table)
                super(Command, self).run(parsed_args)
            return report

        metrics_file = None
        if flags.ALL['metrics-file'] in self.accepts:
            metrics_file = options.metrics_file(typed, in_block)
        return running.run(work, console, metrics_file, name, shell.cloud)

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
        typed = {f.name: self._typed.get(f.name, ()) for f in carried}
        return ' '.join([*words, 'tenancy', name, *flags.as_typed(typed)])


class Lister(Command, command.Lister):
    pass


class ShowOne(Command, command.ShowOne):
    @override
    def take_action(self, parsed_args: argparse.Namespace) -> Any:
        columns, [row] = super().take_action(parsed_args)
        return columns, row

"""What the commands share: flags, a late login, a summary and an exit code."""

import abc
import argparse
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from osc_lib.command import command

from osc_tenancy.v1 import flags

if TYPE_CHECKING:
    from osc_tenancy.cli import invocation, report


class Command(command.Command):
    # The shell would log in before it parses --snapshot, and with no timeout.
    auth_required = False
    accepts: ClassVar[Sequence[flags.Flag]] = ()

    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        for flag in self.accepts:
            flag.add_to(parser)
        return parser

    def get_epilog(self) -> str:
        # cliff would scan every installed package to say this, on each run.
        return 'This command is provided by the osc-tenancy plugin.'

    @abc.abstractmethod
    def report(self, call: 'invocation.Invocation') -> 'report.Report':
        """Do the work. Import what that takes here, not at the top."""

    def run(self, parsed_args: argparse.Namespace) -> int:
        from osc_tenancy.cli import invocation

        call = invocation.Invocation(self, parsed_args)

        def work() -> 'report.Report':
            self._report = self.report(call)
            self._output = call.output
            if not call.output.omits(self._report):
                super(Command, self).run(parsed_args)
            return self._report

        return call.run(work)

    def take_action(self, parsed_args: argparse.Namespace) -> Any:
        return self._output.cells(self._report)


class Lister(Command, command.Lister):
    pass


class ShowOne(Command, command.ShowOne):
    def take_action(self, parsed_args: argparse.Namespace) -> Any:
        columns, [row] = super().take_action(parsed_args)
        return columns, row

"""What ``openstack tenancy`` says on a Python that only the filter runs on."""

import argparse
import platform

from osc_lib.command import command

from osc_tenancy import errors


class TooOld(command.Command):
    """Not available: the tenancy commands need Python 3.14 or later."""

    auth_required = False

    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        parser.add_argument('command', nargs=argparse.REMAINDER)
        return parser

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        raise errors.TenancyError(
            'The tenancy commands need Python 3.14 or later, and this '
            f'openstack runs on {platform.python_version()}. Only the '
            'scheduler filter works here.'
        )

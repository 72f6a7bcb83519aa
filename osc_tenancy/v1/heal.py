import argparse
from typing import TYPE_CHECKING, override

from osc_tenancy.v1 import base, flags

if TYPE_CHECKING:
    from osc_tenancy.cli.connection import Connection
    from osc_tenancy.cli.console import Console
    from osc_tenancy.cli.report import Report

# A saved plan carries these settings.
_IN_A_PLAN = *flags.JUDGING, *flags.NARROWING, flags.MODE, flags.ADOPT


class Heal(base.Lister):
    """Repair aggregates and traits, so that private nodes are private.

    Exits 0 if nothing is left to do, 3 if changes are held, previewed or left
    to a person, and 1 if it could not read or a write failed.
    """

    example = 'heal --dry-run --save-plan plan.json'
    accepts = (
        flags.DRY_RUN,
        flags.YES,
        flags.LONG,
        *flags.CHECKING,
        flags.SAVE_PLAN,
        flags.PLAN,
        flags.JOURNAL,
        flags.LOCK_TIMEOUT,
        flags.ADOPT,
        *flags.HOLDING,
        *flags.JUDGING,
        *flags.NARROWING,
        *flags.MONITORING,
        *flags.CONNECTING,
        flags.SNAPSHOT,
    )

    @override
    def report(
        self,
        options: argparse.Namespace,
        connection: Connection,
        console: Console,
    ) -> Report:
        from osc_tenancy.cli import heal

        return heal.run(
            options,
            connection,
            console,
            bool(flags.as_typed(self.args, _IN_A_PLAN)),
        )

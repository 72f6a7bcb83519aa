from typing import TYPE_CHECKING

from osc_tenancy.v1 import base, flags

if TYPE_CHECKING:
    from osc_tenancy.cli import invocation, report


class Heal(base.Lister):
    """Repair aggregates and traits, so that private nodes are private.

    Exits 0 if nothing is left to do, 3 if changes are held, previewed or left
    to a person, and 1 if it could not read, refused, or a write failed.
    """

    accepts = (
        flags.DRY_RUN,
        flags.YES,
        flags.SAVE_PLAN,
        flags.PLAN,
        flags.JOURNAL,
        *flags.PLANNING,
        *flags.LIMITING,
        *flags.JUDGING,
        *flags.NARROWING,
        *flags.MONITORING,
        *flags.CONNECTING,
        flags.SNAPSHOT,
    )

    def report(self, call: 'invocation.Invocation') -> 'report.Report':
        from osc_tenancy.cli import healing

        return healing.run(call)

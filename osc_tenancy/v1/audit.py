from typing import TYPE_CHECKING

from osc_tenancy.v1 import base, flags

if TYPE_CHECKING:
    from osc_tenancy.cli import invocation, report


class Audit(base.Lister):
    """Find where Nova's scheduler disagrees with Ironic's node owners.

    Never writes. Exits 0 if clean, 3 on findings, and 1 if it could not tell.
    """

    accepts = (
        *flags.JUDGING,
        *flags.NARROWING,
        *flags.MONITORING,
        *flags.CONNECTING,
        flags.SNAPSHOT,
    )

    def report(self, call: 'invocation.Invocation') -> 'report.Report':
        from osc_tenancy.cli import auditing

        return auditing.audit(call)

from typing import TYPE_CHECKING

from osc_tenancy.v1 import base, flags

if TYPE_CHECKING:
    from osc_tenancy.cli import invocation, report


class ListProjects(base.Lister):
    """Count the nodes that each project holds, reaches and cannot reach."""

    accepts = (*flags.JUDGING, *flags.CONNECTING, flags.SNAPSHOT)

    def report(self, call: 'invocation.Invocation') -> 'report.Report':
        from osc_tenancy.cli import explaining

        return explaining.list_projects(call)

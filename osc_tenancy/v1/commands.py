"""The commands: their help, the flags that they take, and who does the work.

Every ``openstack`` run imports this, so each imports its work only to do it.
"""

import argparse
from typing import TYPE_CHECKING, override

from osc_tenancy import flags
from osc_tenancy.v1 import base

if TYPE_CHECKING:
    from osc_tenancy.cli.report import Report
    from osc_tenancy.cli.running import Invocation

_READING = *flags.JUDGING, *flags.CONNECTING, flags.SNAPSHOT
_WRITING = *flags.WRITING, flags.LONG, flags.LOCK_TIMEOUT, *flags.CONNECTING
_AUDITING = *flags.NARROWING, *flags.REMOVING, *flags.MONITORING


class Audit(base.Lister):
    """Find where Nova's scheduler disagrees with Ironic's node owners.

    Never writes. Exits 0 if clean, 3 on findings, and 1 if it could not tell.
    """

    example = 'audit --project acme --long'
    accepts = (
        *_READING,
        *_AUDITING,
        *flags.CHECKING,
        flags.LONG,
        flags.JOURNAL_DIR,
    )

    @override
    def report(self, run: Invocation) -> Report:
        from osc_tenancy.cli import reading

        return reading.audit(run)


class Heal(base.Lister):
    """Repair aggregates and traits, so that private nodes are private.

    Exits 0 if nothing is left to do, 3 if changes are held, previewed or left
    to a person, and 1 if it could not read or a write failed.
    """

    example = 'heal --dry-run --save-plan plan.json'
    accepts = *Audit.accepts, *_WRITING, *flags.REVIEWING, flags.ADOPT

    @override
    def report(self, run: Invocation) -> Report:
        from osc_tenancy.cli import heal

        return heal.run_heal(run)


class ListProjects(base.Lister):
    """Count the nodes that each project holds, reaches and cannot reach."""

    example = "list --sort-column 'Locked Out'"
    accepts = _READING

    @override
    def report(self, run: Invocation) -> Report:
        from osc_tenancy.cli import reading

        return reading.list_projects(run)


class ListAccess(base.Lister):
    """List who can land on which machine, and through what.

    With neither --node nor --project, it lists the private nodes only.
    """

    example = 'access list --project acme -f csv'
    accepts = *_READING, *flags.NARROWING, flags.LONG

    @override
    def report(self, run: Invocation) -> Report:
        from osc_tenancy.cli import access

        return access.list_pairs(run)


class ShowNode(base.ShowOne):
    """Explain who can land on a node, and why."""

    example = 'node show rack1-u12'
    accepts = *_READING, *flags.REMOVING, flags.LONG
    subject = '<node>', 'Node or VM host (name or ID)'

    @override
    def report(self, run: Invocation) -> Report:
        from osc_tenancy.cli import show

        return show.node(run, self.args.subject)


class ShowProject(base.ShowOne):
    """Explain where a project can land, and why."""

    example = 'project show acme --flavor bm.large'
    accepts = *ShowNode.accepts, *flags.CHECKING
    subject = '<project>', 'Project (name or ID)'

    @override
    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            '--flavor',
            metavar='<flavor>',
            help='Also say which machines fit this flavor (name or ID)',
        )
        return parser

    @override
    def report(self, run: Invocation) -> Report:
        from osc_tenancy.cli import show

        return show.project(run, self.args.subject, self.args.flavor)


class SaveSnapshot(base.Command):
    """Save what the other commands read, for use without the cloud."""

    example = 'snapshot save cloud.json'
    accepts = flags.CONNECTING
    subject = '<file>', 'File to write'

    @override
    def report(self, run: Invocation) -> Report:
        from osc_tenancy.cli import reading

        return reading.save_snapshot(run.connection, self.args.subject)


class Probe(base.ShowOne):
    """Ask Nova's scheduler what it enforces, and record that in the cloud.

    It sends a few requests that are bound to fail, from a temporary project,
    and never builds a server. Exits 0 if something is enforced, 3 if nothing
    is or less than before, and 1 if it could not tell.
    """

    example = 'probe'
    accepts = flags.LOCK_TIMEOUT, *flags.CONNECTING

    @override
    def report(self, run: Invocation) -> Report:
        from osc_tenancy.cli import probe

        return probe.run_probe(run.connection, run.console)


class TransferNode(base.Lister):
    """Give nodes another owner or lessee, with no moment of leak.

    It closes each node to those who lose it, changes Ironic, and then opens it
    to those who gain it. Exits 0 only if Ironic and the scheduler then agree
    with what was asked, and 3 if a node is occupied, busy or out of reach.
    """

    example = 'node transfer rack1-u12 rack1-u13 --to acme'
    accepts = *_READING, *_WRITING, *flags.CHECKING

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
    def report(self, run: Invocation) -> Report:
        from osc_tenancy.cli import transfer

        args, holders = self.args, dict[str, str | None]()
        if args.to is not None or args.release:
            holders['owner'] = args.to
        if args.to is None:
            holders['lessee'] = args.lease_to
        request = transfer.Request(args.nodes, args.former, holders)
        return transfer.run_transfer(run, request)


class Undo(base.Lister):
    """Reverse a run, and leave later changes by others alone."""

    example = 'undo --dry-run journal.jsonl'
    accepts = *_WRITING, flags.PROBE
    subject = '<journal>', 'Journal of the run to reverse'

    @override
    def report(self, run: Invocation) -> Report:
        from osc_tenancy.cli import undo

        return undo.run_undo(run, self.args.subject)


class History(base.Lister):
    """List past runs: when, who, why, and the effect on each project.

    It reads only the journals, and needs no login. Exits 1 if any of them
    cannot be read, and still lists the others.
    """

    example = 'history --node rack1-u12 --since 2026-03-01'
    accepts = *flags.NARROWING, *flags.PERIOD, flags.JOURNAL_DIR, flags.LONG

    @override
    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            'journals',
            metavar='<journal>',
            nargs='*',
            help='Read these journals, or directories of them, instead',
        )
        return parser

    @override
    def report(self, run: Invocation) -> Report:
        from osc_tenancy.cli import history

        return history.run_history(run, self.args.journals)


class Purge(base.Lister):
    """Remove every aggregate, marker and trait that osc-tenancy has made.

    This reopens the leaks that heal has closed. It shows them and asks, and
    without a terminal it needs --yes. Exits 0 only if nothing of ours is left.
    """

    example = 'purge --dry-run'
    accepts = (
        *(flag for flag in _READING if flag not in flags.IGNORING),
        *Undo.accepts,
    )

    @override
    def report(self, run: Invocation) -> Report:
        from osc_tenancy.cli import purge

        return purge.run_purge(run)


class SetSettings(base.Lister):
    """Store settings in the cloud, for every login and cron job to use.

    It shows the old and new values, and what each project will gain or lose
    once heal has run. A list replaces all that was stored, unless appended.
    """

    example = 'settings set --append --confine acme --dry-run'
    accepts = *flags.STORED.values(), flags.PROJECT_DOMAIN, *_WRITING

    @override
    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            '--append',
            action='store_true',
            help='Add to each stored list, instead of replacing it',
        )
        return parser

    @override
    def report(self, run: Invocation) -> Report:
        from osc_tenancy.cli import settings

        return settings.set_some(run, self.args.append)


class UnsetSettings(base.Lister):
    """Put stored settings back to their defaults."""

    example = 'settings unset --lessee'
    accepts = _WRITING

    @override
    def get_parser(self, prog_name: str) -> argparse.ArgumentParser:
        parser = super().get_parser(prog_name)
        for name in flags.STORED:
            parser.add_argument(
                f'--{name}',
                dest='names',
                action='append_const',
                const=name,
                help=f'Put --{name} back to its default',
            )
        return parser

    @override
    def report(self, run: Invocation) -> Report:
        from osc_tenancy.cli import settings

        return settings.unset(run, self.args.names)


class ShowSettings(base.ShowOne):
    """Show each setting in force, its source, and the last probe's result."""

    example = 'settings show -f yaml'
    accepts = *flags.STORED.values(), flags.ALL['nova-conf'], *flags.CONNECTING

    @override
    def report(self, run: Invocation) -> Report:
        from osc_tenancy.cli import settings

        return settings.show(run)

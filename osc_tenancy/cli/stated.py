"""From the operator's options and Nova's files to the core's settings."""

import argparse
from collections.abc import Iterable
import difflib

from msgspec.structs import replace

from osc_tenancy import errors
from osc_tenancy.cli.connection import Connection
from osc_tenancy.cloud.reader import Choose, Wanted
from osc_tenancy.core.audit import Audit
from osc_tenancy.core.findings.catalogue import Code, Severity
from osc_tenancy.core.plan.selection import Selection
from osc_tenancy.core.state import layers, lookup, record, stored
from osc_tenancy.core.state.belief import Checking
from osc_tenancy.core.state.entitlement import Rules
from osc_tenancy.core.state.settings import Settings
from osc_tenancy.core.state.snapshot import Aggregate, Snapshot


class Given:
    """Those of a run's options that the cloud can store too."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.values: dict[str, tuple[str, ...]] = {}
        for name in stored.STORABLE:
            value = getattr(options, name.replace('-', '_'))
            if isinstance(value, bool):
                self.values[name] = (str(value).lower(),)
            elif value not in (None, []):
                each = value if isinstance(value, list) else [value]
                self.values[name] = tuple(sorted(set(map(str, each))))
        self._domain = options.project_domain
        self.names_projects = any(
            stored.STORABLE[name].names_projects for name in self.values
        )

    def checking(self, snapshot: Snapshot) -> Checking:
        return Checking.by(
            {**stored.values(snapshot.aggregates), **self.values}
        )

    def looked_up(
        self, snapshot: Snapshot, whole: bool = True
    ) -> stored.Values:
        """Turn names into IDs. Unless ``whole``, the snapshot lacks nodes."""
        names = lookup.Lookup(snapshot, self._domain)

        def ids(setting: str, text: str) -> list[str]:
            # An owner is free text, so it need not be a project's ID.
            is_an_owner = setting == 'shared-owner' and (
                not whole or names.is_holder(text)
            )
            found = [text] if is_an_owner else []
            if names.projects(text) or not is_an_owner:
                found.append(names.project(text))
            return found

        return layers.with_ids(self.values, ids)


class Stated:
    """Reads the files first, to refuse a bad one before any request."""

    def __init__(self, options: argparse.Namespace) -> None:
        self._options, self._given = options, Given(options)
        self.checking = self._given.checking
        self._base = Settings(append_only=options.mode == 'append')
        # Nova's files, in the order in which they were read.
        self.files_read: list[str] = []
        # These import oslo.config and a YAML parser, which most runs need not.
        if options.nova_conf:
            from osc_tenancy.files import nova_conf

            files = nova_conf.find(options.nova_conf)
            self.files_read += map(str, files)
            scheduler = nova_conf.load(files)
            rules = scheduler.owner_filter or Rules()
            self._base = replace(self._base, scheduler=scheduler, rules=rules)
        if options.provider_config:
            from osc_tenancy.files import provider_config

            files = provider_config.find(options.provider_config)
            self.files_read += map(str, files)
            static = provider_config.load(files)
            self._base = replace(self._base, static_traits=static)
        self.fail_on = Severity[options.fail_on.upper()]
        self.selection = Selection(
            nodes=tuple(options.node),
            projects=tuple(options.project),
            ignore_codes=tuple(map(_code, options.ignore_code)),
            ignore_nodes=tuple(options.ignore_node),
            ignore_projects=tuple(options.ignore_project),
            ignore_aggregates=tuple(options.ignore_aggregate),
            ignore_domains=tuple(options.ignore_domain),
            ignore_instances=tuple(options.ignore_instance),
            project_domain=options.project_domain,
        )

    def wanted(
        self,
        all_occupants: bool = False,
        room: bool = False,
        traits: bool = True,
    ) -> Choose:
        """Ask for what the settings call for, once those are known."""

        def choose(found: list[Aggregate]) -> Wanted:
            settings = self.outline(found)
            return Wanted(
                traits and settings.traits,
                settings.host_filter,
                all_occupants,
                room,
            )

        return choose

    def read(
        self, connection: Connection, wanted: Choose | None = None
    ) -> Snapshot:
        return self.as_asked(connection.snapshot(wanted or self.wanted()))

    def as_asked(self, snapshot: Snapshot) -> Snapshot:
        options = self._options
        if options.snapshot and (options.scheduler or options.nova_conf):
            # That asks what would be, whatever a probe has seen.
            return record.left_out_of(snapshot)
        return snapshot

    def audit(self, snapshot: Snapshot, whole: bool = True) -> Audit:
        settings = self.settings(snapshot, whole)
        return Audit(
            snapshot, settings, self.selection, self.checking(snapshot)
        )

    def outline(self, found: Iterable[Aggregate]) -> Settings:
        """Return the settings before any name is looked up."""
        return self._layered(stored.values(found), self._given.values)

    def settings(self, snapshot: Snapshot, whole: bool = True) -> Settings:
        names = lookup.Lookup(snapshot)
        return replace(
            self._layered(
                layers.kept_in(snapshot),
                self._given.looked_up(snapshot, whole),
            ),
            adopt=frozenset(
                lookup.one('aggregate', text, names.aggregates(text))
                for text in self._options.adopt
            ),
        )

    def _layered(self, kept: stored.Values, given: stored.Values) -> Settings:
        values = {**kept, **given}
        if self._options.nova_conf:
            values.pop('scheduler', None)
        settings = layers.applied(self._base, values)
        limit = self._options.max_placement_results
        if settings.scheduler and limit:
            scheduler = replace(settings.scheduler, max_results=limit)
            return replace(settings, scheduler=scheduler)
        return settings


def _code(text: str) -> str:
    known = [code.value for code in Code]
    if text in known:
        return text
    guesses = difflib.get_close_matches(text, known, 1)
    raise errors.TenancyError(
        f'No finding has the code {text!r}.'
        + ''.join(f' Did you mean {guess}?' for guess in guesses)
    )

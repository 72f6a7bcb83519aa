"""What a run judges by: its options and Nova's files, over what is stored."""

from collections.abc import Iterable
import difflib

from msgspec.structs import replace

from osc_tenancy import errors, flags
from osc_tenancy.cli.connection import Connection
from osc_tenancy.cli.options import NovaFiles
from osc_tenancy.cloud.reader import Choose, Wanted
from osc_tenancy.core.audit import Audit
from osc_tenancy.core.findings.catalogue import Code
from osc_tenancy.core.plan.selection import Selection
from osc_tenancy.core.state import layers, record, stored, witnesses
from osc_tenancy.core.state.entitlement import Rules
from osc_tenancy.core.state.settings import Settings
from osc_tenancy.core.state.snapshot import Aggregate, Snapshot


class Criteria:
    """Reads the files first, to refuse a bad one before any request."""

    def __init__(self, given: flags.Values, files: NovaFiles) -> None:
        self._given, self._files, self._base = given, files, Settings()
        # Nova's files, in the order in which they were read.
        self.files_read: list[str] = []
        # These import oslo.config and a YAML parser, which most runs need not.
        if files.nova_conf:
            from osc_tenancy.files import nova_conf

            found = nova_conf.find(files.nova_conf)
            self.files_read += map(str, found)
            scheduler = nova_conf.load(found)
            rules = scheduler.owner_filter or Rules()
            self._base = replace(self._base, scheduler=scheduler, rules=rules)
        if files.provider_config:
            from osc_tenancy.files import provider_config

            found = provider_config.find(files.provider_config)
            self.files_read += map(str, found)
            static = provider_config.load(found)
            self._base = replace(self._base, static_traits=static)
        self.selection = flags.applied(Selection(), given)
        for code in self.selection.ignore_codes:
            require_a_code(code)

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
                dedicated=settings.dedicated_aggregates,
            )

        return choose

    def read(
        self,
        connection: Connection,
        wanted: Choose | None = None,
        to_write: bool = False,
    ) -> Snapshot:
        snapshot = connection.snapshot(wanted or self.wanted(), to_write)
        states_modes = 'scheduler' in self._given or self._files.nova_conf
        if connection.is_a_file and states_modes:
            # That asks what would be, whatever a probe has seen.
            return record.left_out_of(snapshot)
        return snapshot

    def audit(self, snapshot: Snapshot, whole: bool = True) -> Audit:
        """Unless it is ``whole``, the snapshot has only some of the nodes."""
        return Audit(
            snapshot,
            self.settings(snapshot, whole),
            self.selection,
            layers.checking(self._given, snapshot),
            self._journalled(snapshot),
        )

    def _journalled(self, snapshot: Snapshot) -> flags.Values:
        if not (lost := witnesses.lost(snapshot)):
            return {}
        # This imports all that reads a journal, which most runs need not.
        from osc_tenancy.files import recall

        folder = flags.JOURNAL_DIR.value(self._given.get('journal-dir', ()))
        return recall.last_values(snapshot.cloud, lost, folder)

    @property
    def policy_in_nova_conf(self) -> flags.Values:
        return layers.policy_of(self._base)

    def policy(self, snapshot: Snapshot) -> flags.Values:
        """Return the policy that flags, the block and nova.conf give."""
        given = layers.looked_up(self._given, snapshot)
        ours = {name: given[name] for name in flags.POLICY if name in given}
        return {**self.policy_in_nova_conf, **ours}

    def outline(self, found: Iterable[Aggregate]) -> Settings:
        """Return the settings before any name is looked up."""
        return self._layered(stored.values(found), self._given)

    def settings(self, snapshot: Snapshot, whole: bool = True) -> Settings:
        given = layers.looked_up(self._given, snapshot, whole)
        return self._layered(layers.kept_in(snapshot), given)

    def _layered(self, kept: flags.Values, given: flags.Values) -> Settings:
        values = {**kept, **given}
        if self._files.nova_conf:
            values.pop('scheduler', None)
        settings = layers.applied(self._base, values)
        if settings.scheduler and (limit := self._files.max_placement_results):
            scheduler = replace(settings.scheduler, max_results=limit)
            return replace(settings, scheduler=scheduler)
        return settings


def require_a_code(text: str) -> None:
    if text not in Code:
        guesses = difflib.get_close_matches(text, map(str, Code), 1)
        raise errors.TenancyError(
            f'No finding has the code {text!r}.'
            + ''.join(f' Did you mean {guess}?' for guess in guesses)
        )

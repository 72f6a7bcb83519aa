"""From the operator's choices and Nova's files to the core's settings."""

import argparse
import functools

import msgspec

from osc_tenancy.cloud import reader
from osc_tenancy.core.plan.selection import Selection
from osc_tenancy.core.state import lookup
from osc_tenancy.core.state.entitlement import Rules
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.settings import Scheduler, Settings, StaticTraits
from osc_tenancy.core.state.snapshot import Snapshot


class Stated:
    """Reads the files first, to refuse a bad one before any request."""

    def __init__(self, chosen: argparse.Namespace) -> None:
        self._chosen = chosen
        self._from_conf: Scheduler | None = None
        self._static_traits: dict[str, StaticTraits] = {}
        if chosen.nova_conf:
            from osc_tenancy.files import nova_conf

            self._from_conf = nova_conf.load(chosen.nova_conf)
        if chosen.provider_config:
            from osc_tenancy.files import provider_config

            self._static_traits = provider_config.load(chosen.provider_config)
        self.selection = Selection(
            nodes=tuple(chosen.node),
            projects=tuple(chosen.project),
            ignore_codes=tuple(chosen.ignore_code),
            ignore_nodes=tuple(chosen.ignore_node),
            ignore_projects=tuple(chosen.ignore_project),
            ignore_aggregates=tuple(chosen.ignore_aggregate),
        )

    @property
    def wanted(self) -> reader.Wanted:
        modes = (
            self._from_conf.modes
            if self._from_conf
            else self._chosen.scheduler
        )
        return reader.Wanted(
            traits=self._chosen.traits == 'on', hosts='host-filter' in modes
        )

    def settings(self, snapshot: Snapshot, whole: bool = True) -> Settings:
        chosen = self._chosen
        names = _Names(snapshot, whole)
        scheduler = self._from_conf
        rules = self._rules(names)
        if chosen.scheduler:
            scheduler = Scheduler.from_modes(chosen.scheduler, rules)
        if scheduler and chosen.max_placement_results:
            scheduler = msgspec.structs.replace(
                scheduler, max_results=chosen.max_placement_results
            )
        return Settings(
            scheduler=scheduler,
            rules=rules,
            traits=chosen.traits == 'on',
            shared_pool=bool(chosen.shared_pool),
            append_only=chosen.mode == 'append',
            adopt=frozenset(map(names.aggregate, chosen.adopt)),
            static_traits=self._static_traits,
        )

    def _rules(self, names: '_Names') -> Rules:
        """Start from the owner filter's own rules, where they are known."""
        chosen, conf = self._chosen, self._from_conf
        base = (conf and conf.owner_filter) or Rules()
        owners = frozenset().union(*map(names.owners, chosen.shared_owner))
        exempt = frozenset(map(names.project, chosen.exempt_project))
        unowned = chosen.unowned_nodes
        return Rules(
            lessee=chosen.lessee or base.lessee,
            shared_owners=owners or base.shared_owners,
            exempt_projects=exempt or base.exempt_projects,
            unowned_open=unowned == 'open' if unowned else base.unowned_open,
        )


class _Names:
    def __init__(self, snapshot: Snapshot, whole: bool) -> None:
        self._snapshot, self._whole = snapshot, whole

    @functools.cached_property
    def _fleet(self) -> CloudIndex:
        return CloudIndex(self._snapshot)

    def project(self, text: str) -> str:
        return lookup.one('project', text, lookup.projects(self._fleet, text))

    def aggregate(self, text: str) -> str:
        return lookup.one(
            'aggregate', text, lookup.aggregates(self._fleet, text)
        )

    def owners(self, text: str) -> set[str]:
        """An owner is free text, so it need not be a project's ID."""
        owners = set()
        if not self._whole or any(
            n.owner == text for n in self._snapshot.nodes
        ):
            owners.add(text)
        if not owners or lookup.projects(self._fleet, text):
            owners.add(self.project(text))
        return owners

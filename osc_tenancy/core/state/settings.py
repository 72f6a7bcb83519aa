"""What the operator has stated: the scheduler's set-up and what they want."""

from collections.abc import Collection

import msgspec

from osc_tenancy.core.state.entitlement import Rules
from osc_tenancy.core.state.snapshot import Value

NOVA_DEFAULT_MAX_RESULTS = 1000


class Scheduler(Value, frozen=True):
    """The settings in nova.conf that decide who lands where."""

    prefilter: bool = False
    aggregate_required: bool = False
    host_filter: bool = False
    owner_filter: Rules | None = None
    isolation: bool = False
    max_results: int = NOVA_DEFAULT_MAX_RESULTS

    @classmethod
    def from_modes(
        cls,
        modes: Collection[str],
        rules: Rules,
    ) -> 'Scheduler':
        required = 'prefilter-required' in modes
        return cls(
            prefilter=required or 'prefilter' in modes,
            aggregate_required=required,
            host_filter='host-filter' in modes,
            owner_filter=rules if 'owner-filter' in modes else None,
        )

    @property
    def modes(self) -> list[str]:
        enabled = {
            'prefilter': self.prefilter and not self.aggregate_required,
            'prefilter-required': self.prefilter and self.aggregate_required,
            'host-filter': self.host_filter,
            'owner-filter': self.owner_filter is not None,
        }
        return [mode for mode, on in enabled.items() if on]


class StaticTraits(Value, frozen=True):
    """The traits that one entry of a provider.yaml adds on every pass."""

    file: str
    traits: frozenset[str]


class Settings(Value, frozen=True):
    # None: the operator has not said how Nova is set up.
    scheduler: Scheduler | None = None
    rules: Rules = Rules()
    traits: bool = True
    shared_pool: bool = False
    append_only: bool = False
    # UUIDs of the aggregates to make ours.
    adopt: frozenset[str] = frozenset()
    # IDs of the projects to keep out of the shared pool.
    confine: frozenset[str] = frozenset()
    # By provider UUID, provider name or $COMPUTE_NODE.
    static_traits: dict[str, StaticTraits] = msgspec.field(
        default_factory=dict
    )

    @property
    def schedulers(self) -> tuple[Scheduler, ...]:
        """Return the stated scheduler, or else both pre-filter modes."""
        if self.scheduler:
            return (self.scheduler,)
        return (
            Scheduler(prefilter=True),
            Scheduler(prefilter=True, aggregate_required=True),
        )

    @property
    def prefilter(self) -> bool:
        return not self.scheduler or self.scheduler.prefilter

    @property
    def host_filter(self) -> bool:
        return bool(self.scheduler and self.scheduler.host_filter)

    @property
    def owner_filter(self) -> bool:
        return bool(self.scheduler and self.scheduler.owner_filter)

    @property
    def enforces_nothing(self) -> bool:
        return not (self.prefilter or self.host_filter or self.owner_filter)

    @property
    def limited_by_placement(self) -> bool:
        """Must the owner filter find a project's nodes among everyone's?"""
        return self.owner_filter and not self.prefilter

    @property
    def unconfined_reach_all(self) -> bool:
        """Might the pre-filter give a project in no aggregate everything?"""
        return any(
            s.prefilter and not s.aggregate_required for s in self.schedulers
        )

    @property
    def unconfined_reach_nothing(self) -> bool:
        """Might the pre-filter refuse a project that is in no aggregate?"""
        return any(
            s.prefilter and s.aggregate_required for s in self.schedulers
        )

"""What the operator has stated: the scheduler's set-up and what they want."""

from collections.abc import Collection

import msgspec

from osc_tenancy.core.state.entitlement import Rules
from osc_tenancy.core.state.snapshot import Value

NOVA_DEFAULT_MAX_RESULTS = 1000
# The [scheduler] options that turn the pre-filter on, and make it strict.
PREFILTER_OPTION = 'limit_tenants_to_placement_aggregate'
REQUIRED_OPTION = 'placement_aggregate_required_for_tenants'


class Scheduler(Value, frozen=True):
    """The settings in nova.conf that decide who lands where."""

    prefilter: bool = False
    aggregate_required: bool = False
    host_filter: bool = False
    owner_filter: Rules | None = None
    isolation: bool = False
    max_results: int = NOVA_DEFAULT_MAX_RESULTS
    # [DEFAULT]default_schedule_zone.
    default_zone: str | None = None
    # Enabled filters that are neither Nova's nor ours, so cannot be judged.
    site_filters: tuple[str, ...] = ()

    @classmethod
    def from_modes(
        cls,
        modes: Collection[str],
        rules: Rules,
    ) -> Scheduler:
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
    # UUIDs of the aggregates whose VM hosts are private to their tenants.
    dedicated_aggregates: frozenset[str] = frozenset()
    # UUIDs of the aggregates that name tenants, but pin no machine to them.
    shared_aggregates: frozenset[str] = frozenset()
    # By provider UUID, provider name or $COMPUTE_NODE.
    static_traits: dict[str, StaticTraits] = msgspec.field(
        default_factory=dict
    )
    # What else probes have seen, if that differs from ``scheduler``.
    also: tuple[Scheduler, ...] = ()

    @property
    def schedulers(self) -> tuple[Scheduler, ...]:
        """Return each scheduler that Nova might have."""
        if self.scheduler:
            return self.scheduler, *self.also
        return (
            Scheduler(prefilter=True),
            Scheduler(prefilter=True, aggregate_required=True),
        )

    @property
    def prefilter(self) -> bool:
        return any(s.prefilter for s in self.schedulers)

    @property
    def host_filter(self) -> bool:
        return any(s.host_filter for s in self.schedulers)

    @property
    def enforces_nothing(self) -> bool:
        return not any(s.modes for s in self.schedulers)

    @property
    def placement_limit(self) -> int | None:
        """Return the most candidates that the owner filter is shown.

        That matters only without the pre-filter, when the filter must find a
        project's nodes among everyone's.
        """
        return min(
            (
                s.max_results
                for s in self.schedulers
                if s.owner_filter and not s.prefilter
            ),
            default=None,
        )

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

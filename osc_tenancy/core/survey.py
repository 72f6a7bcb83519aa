"""A fleet seen through the operator's settings: entitlement beside reach."""

import functools
from typing import NamedTuple

from osc_tenancy.core import fleet as fleets
from osc_tenancy.core import model, policy, reach
from osc_tenancy.core.aggregates import Role


class Private(NamedTuple):
    """A private node's provider."""

    node: model.Node
    provider: model.Provider
    # Those that must reach it, and those that may.
    entitled: frozenset[str]
    allowed: frozenset[str]


class Survey:
    def __init__(
        self, snapshot: model.Snapshot, settings: policy.Settings
    ) -> None:
        self.settings = settings
        self.fleet = fleet = fleets.Fleet(snapshot)
        self.reaches = reach.possibilities(fleet, settings)
        self.claimants = {
            node.uuid: settings.rules.claimants(node)
            for node in snapshot.nodes
        }
        self.private: dict[str, Private] = {}
        self.shared: list[model.Provider] = []
        audience = functools.cache(self._audience)
        for provider in snapshot.providers:
            if provider.kind != 'compute':
                continue
            node = fleet.node_of.get(provider.uuid)
            if node and (claimants := self.claimants[node.uuid]):
                self.private[provider.uuid] = Private(
                    node, provider, *audience(claimants)
                )
            else:
                self.shared.append(provider)

    def _audience(
        self, claimants: frozenset[str]
    ) -> tuple[frozenset[str], frozenset[str]]:
        entitled = claimants & self.fleet.everyone
        return entitled, entitled | self.settings.rules.exempt_projects

    def having_role(self, *roles: Role) -> list[model.Aggregate]:
        found = self.fleet.aggregates.values()
        return [a for a in found if self.fleet.role(a) in roles]

    def named_by(self, *roles: Role, loosely: bool = False) -> frozenset[str]:
        return frozenset().union(
            *(self.fleet.tenants(a, loosely) for a in self.having_role(*roles))
        )

    @functools.cached_property
    def entitled_projects(self) -> frozenset[str]:
        return self.fleet.everyone & frozenset().union(
            *self.claimants.values()
        )

    @functools.cached_property
    def pool(self) -> model.Aggregate | None:
        return next(iter(self.having_role(Role.POOL)), None)

    @functools.cached_property
    def pooled(self) -> frozenset[str]:
        return self.fleet.tenants(self.pool) if self.pool else frozenset()

    @functools.cached_property
    def poolable(self) -> frozenset[str]:
        """Return the projects that the operator has not confined.

        Adoption changes no one's shared capacity: a project that an adopted
        aggregate names stays in or out of the pool, as it was.
        """
        kept_out = self.named_by(Role.ADOPTED) - self.named_by(Role.POOL)
        return self.fleet.everyone - self.named_by(Role.OPERATORS) - kept_out

    @functools.cached_property
    def uniform_hosts(self) -> dict[str, Private]:
        """Return the hosts whose nodes are all private to the same projects.

        Each comes with one of its nodes, which stands for them all.
        """
        uniform = {}
        for host, providers in self.fleet.providers_on.items():
            first, *rest = [self.private.get(p.uuid) for p in providers]
            if first and all(p and p.entitled == first.entitled for p in rest):
                uniform[host] = first
        return uniform

    def admits_strangers(
        self, aggregate: model.Aggregate, private: Private
    ) -> bool:
        """Would the host filter let the wrong project in through this?"""
        gates = (reach.gate_of([aggregate]) for reach in self.reaches)
        return any(gate and not gate <= private.allowed for gate in gates)

"""A fleet seen through the operator's settings: entitlement beside reach."""

import functools
from typing import NamedTuple

from osc_tenancy.core.access import reach
from osc_tenancy.core.state.aggregates import Role
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.settings import Settings
from osc_tenancy.core.state.snapshot import Aggregate, Node, Provider, Snapshot


class Private(NamedTuple):
    """A private node's provider."""

    node: Node
    provider: Provider
    # Those that must reach it, and those that may.
    entitled: frozenset[str]
    allowed: frozenset[str]


class Survey:
    def __init__(self, snapshot: Snapshot, settings: Settings) -> None:
        self.settings = settings
        self.cloud = cloud = CloudIndex(snapshot)
        self.reaches = reach.possibilities(cloud, settings)
        self.claimants = {
            node.uuid: settings.rules.claimants(node)
            for node in snapshot.nodes
        }
        self.private: dict[str, Private] = {}
        self.shared: list[Provider] = []
        audience = functools.cache(self._audience)
        for provider in snapshot.providers:
            if provider.kind != 'compute':
                continue
            node = cloud.node_of.get(provider.uuid)
            if node and (claimants := self.claimants[node.uuid]):
                self.private[provider.uuid] = Private(
                    node, provider, *audience(claimants)
                )
            else:
                self.shared.append(provider)

    def _audience(
        self, claimants: frozenset[str]
    ) -> tuple[frozenset[str], frozenset[str]]:
        entitled = claimants & self.cloud.everyone
        return entitled, entitled | self.settings.rules.exempt_projects

    def having_role(self, *roles: Role) -> list[Aggregate]:
        found = self.cloud.aggregates.values()
        return [a for a in found if self.cloud.role(a) in roles]

    def named_by(self, *roles: Role, loosely: bool = False) -> frozenset[str]:
        return frozenset().union(
            *(self.cloud.tenants(a, loosely) for a in self.having_role(*roles))
        )

    @functools.cached_property
    def entitled_projects(self) -> frozenset[str]:
        return self.cloud.everyone & frozenset().union(
            *self.claimants.values()
        )

    @functools.cached_property
    def pool(self) -> Aggregate | None:
        return next(iter(self.having_role(Role.POOL)), None)

    @functools.cached_property
    def pooled(self) -> frozenset[str]:
        return self.cloud.tenants(self.pool) if self.pool else frozenset()

    @functools.cached_property
    def poolable(self) -> frozenset[str]:
        """Return the projects that the operator has not confined.

        Adoption changes no one's shared capacity: a project that an adopted
        aggregate names stays in or out of the pool, as it was.
        """
        kept_out = self.named_by(Role.ADOPTED) - self.named_by(Role.POOL)
        return self.cloud.everyone - self.named_by(Role.OPERATORS) - kept_out

    @functools.cached_property
    def uniform_hosts(self) -> dict[str, Private]:
        """Return the hosts whose nodes are all private to the same projects.

        Each comes with one of its nodes, which stands for them all.
        """
        uniform = {}
        for host, providers in self.cloud.providers_on.items():
            first, *rest = [self.private.get(p.uuid) for p in providers]
            if first and all(p and p.entitled == first.entitled for p in rest):
                uniform[host] = first
        return uniform

    def admits_strangers(self, aggregate: Aggregate, private: Private) -> bool:
        """Would the host filter let the wrong project in through this?"""
        gates = (reach.gate_of([aggregate]) for reach in self.reaches)
        return any(gate and not gate <= private.allowed for gate in gates)

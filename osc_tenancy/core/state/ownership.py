"""Who should reach what: the entitlement rules, applied to a whole cloud."""

import functools
from typing import NamedTuple

from osc_tenancy.core.state import aggregates, pins
from osc_tenancy.core.state.aggregates import Role
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.project_sets import ProjectSet
from osc_tenancy.core.state.settings import Settings
from osc_tenancy.core.state.snapshot import Aggregate, Node, Provider


class PrivateNode(NamedTuple):
    # For a dedicated VM host, this has only its provider's UUID and name.
    node: Node
    provider: Provider
    # Those of its claimants that are projects, and the exempt projects.
    entitled: frozenset[str]


class Ownership:
    """Sorts Nova's compute nodes into private and shared.

    Ironic makes a node private, and a dedicated aggregate a VM host. No other
    provider is either, since no instance lands on it.
    """

    def __init__(self, cloud: CloudIndex, settings: Settings) -> None:
        self.cloud, self.settings = cloud, settings
        self._entitled = functools.cache(self._entitled_by)
        #: By node or VM host: the IDs that make it private, if any.
        self.claimants = {
            uuid: settings.rules.claimants(node)
            for uuid, node in cloud.nodes.items()
        } | {
            host.uuid: pins.claimants(cloud, settings, host)
            for host in cloud.vm_hosts
        }
        #: By provider.
        self.private: dict[str, PrivateNode] = {}
        self.shared: list[Provider] = []
        for provider in cloud.providers.values():
            if provider.kind != 'compute':
                continue
            node = cloud.node_of.get(provider.uuid) or Node(
                provider.uuid, provider.name
            )
            if claimants := self.claimants[node.uuid]:
                self.private[provider.uuid] = PrivateNode(
                    node, provider, self._entitled(claimants)
                )
            else:
                self.shared.append(provider)

    @functools.cached_property
    def pinned(self) -> dict[str, list[Aggregate]]:
        """Return the aggregates that pin each shared provider, if any do."""
        return pins.pinned(self.cloud, self.settings, self.shared)

    @functools.cached_property
    def holders(self) -> frozenset[str]:
        """Return the projects that some machine is private to."""
        claimed = frozenset().union(*self.claimants.values())
        return claimed.intersection(self.cloud.projects)

    @functools.cached_property
    def entitled(self) -> frozenset[str]:
        """Return the projects that are entitled to some node."""
        return self.holders.union(*(p.entitled for p in self.private.values()))

    @functools.cached_property
    def poolable(self) -> frozenset[str]:
        """Return the projects that belong in the shared pool.

        A project that is in the pool stays in it. An aggregate that the
        operator makes later may be gone tomorrow, and a project left with no
        aggregate would reach every node. A project that the operator
        confined before it was pooled stays out. A Blazar reservation lends
        capacity for a while, so it never counts as confining.
        """
        cloud = self.cloud
        kept_out = cloud.named_by(
            aggregate
            for aggregate in cloud.having_role(Role.OPERATORS, Role.ADOPTED)
            if not aggregates.is_reservation(aggregate)
        )
        everyone = frozenset(cloud.projects)
        return everyone - (kept_out - cloud.pooled) - self.settings.confine

    @functools.cached_property
    def private_hosts(self) -> dict[str, PrivateNode]:
        """Return the hosts whose nodes are all private to the same projects.

        Each comes with one of its nodes, which stands for them all.
        """
        found = {}
        for host, providers in self.cloud.providers_on.items():
            first, *rest = [self.private.get(p.uuid) for p in providers]
            if first and all(p and p.entitled == first.entitled for p in rest):
                found[host] = first
        return found

    def entitled_to(self, machine: str) -> frozenset[str] | None:
        """Return the projects that may use a machine; None if it is shared."""
        claimants = self.claimants.get(machine)
        return self._entitled(claimants) if claimants else None

    def entitled_after(self, moved: Node) -> ProjectSet | None:
        """Return the same for a node as it would be in other hands."""
        claimants = self.settings.rules.claimants(moved)
        set_of = self.cloud.numbering.set_of
        return set_of(self._entitled(claimants)) if claimants else None

    def _entitled_by(self, claimants: frozenset[str]) -> frozenset[str]:
        named = self.settings.rules.entitled(claimants)
        return frozenset(p for p in named if p in self.cloud.projects)

"""What to believe, where the services' records are vague or disagree."""

from collections.abc import Container
import re

from osc_tenancy import errors
from osc_tenancy.core.state.snapshot import (
    Node,
    Provider,
    ProviderKind,
    Snapshot,
)

#: nova-compute gives this trait to each provider that it runs instances on.
COMPUTE_NODE = 'COMPUTE_NODE'
SHARING = 'MISC_SHARES_VIA_AGGREGATE'
UUID = re.compile('[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}')

# Fewer may be a small cloud's last nodes, deleted a moment ago.
_TOO_MANY_ORPHANS = 3
# In other states, a node may have been deployed without Nova.
_WITHOUT_A_TENANT = None, 'enroll', 'manageable', 'available'


def kind_in_placement(
    is_child: bool, traits: Container[str], is_compute_node: bool
) -> ProviderKind:
    """Say what a provider is, as far as Placement alone can tell."""
    if is_child or SHARING in traits:
        return 'auxiliary'
    return 'compute' if is_compute_node else 'other'


def has_node(provider: Provider, nodes: Container[str]) -> bool:
    """A provider is a node's if either its UUID or its name is the node's."""
    return provider.uuid in nodes or provider.name in nodes


def is_named_like_a_node(provider: Provider) -> bool:
    """Nova names an Ironic node's provider after the node's UUID."""
    return provider.kind != 'auxiliary' and bool(UUID.fullmatch(provider.name))


def kind_without_a_node(hosts_vms: bool) -> ProviderKind:
    """Say what a provider is that is named like a node, but has none."""
    return 'compute' if hosts_vms else 'orphan'


def occupant(recorded: object, automatic_lessee: str | None) -> str | None:
    """Return whose instance is on a node, or None if Nova must be asked.

    Nova 30 and later record the project in the node's ``instance_info``, but
    tenants can edit that. An automatic lessee is Ironic's own record of the
    same thing, so if the two differ, neither is trusted.
    """
    if not (isinstance(recorded, str) and recorded):
        return None
    return recorded if automatic_lessee in (None, recorded) else None


def lease_is_in_doubt(node: Node) -> bool:
    """Might a lessee that is marked automatic have been granted by hand?

    A deployment that Ironic rejects leaves the mark behind, and setting
    another lessee does not clear it.
    """
    if not (node.lessee and node.automatic_lessee):
        return False
    if node.instance:
        return node.instance.project not in (None, node.lessee)
    return node.state in _WITHOUT_A_TENANT


def require_one_cloud(snapshot: Snapshot) -> None:
    """Refuse another cloud's Ironic, in which every node looks deleted."""
    orphans = sum(p.kind == 'orphan' for p in snapshot.providers)
    if orphans < _TOO_MANY_ORPHANS:
        return
    nodes = {node.uuid for node in snapshot.nodes}
    if not any(has_node(p, nodes) for p in snapshot.providers):
        raise errors.PartialView(
            f'Ironic knows none of the {orphans:,} nodes that Nova has. '
            'Is it the Ironic of this cloud and region?'
        )

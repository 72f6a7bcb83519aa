"""What a transfer is asked for: each node's new owner or lessee."""

from collections.abc import Iterable, Mapping, Sequence
import types
from typing import NamedTuple

from osc_tenancy.core.state.snapshot import Child, Node, Snapshot

#: The new value of a node's owner, its lessee or both. None clears one.
type Holders = Mapping[str, str | None]


class Handover(NamedTuple):
    #: By node.
    moves: Mapping[str, Holders]
    #: By child node that moves: its parent.
    parents: Mapping[str, str] = types.MappingProxyType({})
    #: The children that stay, although their parents move.
    left: Sequence[Child] = ()

    def leader(self, node: str) -> str:
        """Return the node that this one moves with, or else itself."""
        parent = self.parents.get(node, node)
        return parent if parent in self.moves else node


def granted_to(node: Node, field: str) -> str | None:
    """Return a node's owner or lessee. An automatic lease is no grant."""
    if field == 'owner':
        return node.owner
    return None if node.automatic_lessee else node.lessee


def replacing(
    former: str, nodes: Iterable[Node], holders: Holders
) -> dict[str, Holders]:
    """Put another project, or nobody, in one project's place on its nodes.

    Any other holder of the same node keeps it, so off-boarding a lessee never
    takes a node from its owner. A change of lessee leaves ownership alone.
    """
    successor = holders.get('owner') or holders.get('lessee')
    fields = ('owner', 'lessee') if 'owner' in holders else ('lessee',)
    return {
        node.uuid: dict.fromkeys(its, successor)
        for node in nodes
        if (its := [f for f in fields if granted_to(node, f) == former])
    }


def with_children(
    moves: Mapping[str, Holders], snapshot: Snapshot, children: Iterable[Child]
) -> Handover:
    """Take along each child that has the same holder as its parent.

    A child's holder can power its parent on, so it must not stay behind.
    """
    nodes = {node.uuid: node for node in snapshot.nodes}
    every_move, parents, left = dict(moves), {}, []
    for child in children:
        node, parent = child
        asked = moves.get(parent, {})
        following = {
            field: new
            for field, new in asked.items()
            if _shares_holder(node, nodes[parent], field)
        }
        if following or node.uuid in moves:
            every_move[node.uuid] = {**moves.get(node.uuid, {}), **following}
            parents[node.uuid] = parent
        elif any(granted_to(node, field) != asked[field] for field in asked):
            left.append(child)
    return Handover(every_move, parents, left)


def _shares_holder(child: Node, parent: Node, field: str) -> bool:
    holder = granted_to(parent, field)
    # Two nodes with no lessee go together only if they have the same owner.
    return granted_to(child, field) == holder and (
        holder is not None or child.owner == parent.owner
    )

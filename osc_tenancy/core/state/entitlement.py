"""Who may use a node.

The scheduler filter runs this inside nova-scheduler, so it imports nothing
but the standard library.
"""

from __future__ import annotations

import dataclasses
from typing import Literal, Protocol

LesseePolicy = Literal['both', 'exclusive', 'ignore']


class Ownership(Protocol):
    @property
    def owner(self) -> str | None: ...

    @property
    def lessee(self) -> str | None: ...

    @property
    def automatic_lessee(self) -> bool: ...


@dataclasses.dataclass(frozen=True)
class Rules:
    lessee: LesseePolicy = 'both'
    shared_owners: frozenset[str] = frozenset()
    # These projects are entitled to every private node.
    exempt_projects: frozenset[str] = frozenset()
    # Only the owner filter can close unowned nodes.
    unowned_open: bool = True

    def owner_of(self, node: Ownership) -> str | None:
        if node.owner in self.shared_owners:
            return None
        return node.owner or None

    def lessee_of(self, node: Ownership) -> str | None:
        # Ironic makes whoever deploys a node its automatic lessee. That
        # records who landed there, rightly or not, so it grants nothing.
        if self.lessee == 'ignore' or node.automatic_lessee:
            return None
        return node.lessee or None

    def claimants(self, node: Ownership) -> frozenset[str]:
        """Return the IDs that a node is private to; none if it is shared."""
        owner, lessee = self.owner_of(node), self.lessee_of(node)
        if lessee and self.lessee == 'exclusive':
            owner = None
        return frozenset(filter(None, (owner, lessee)))

    def entitled(self, claimants: frozenset[str]) -> frozenset[str]:
        """Return who may use a machine that is private to these."""
        return claimants | self.exempt_projects

    def admitted(self, node: Ownership) -> frozenset[str] | None:
        """Return who may use a node, or None if everyone may."""
        claimants = self.claimants(node)
        if not claimants and self.unowned_open:
            return None
        return self.entitled(claimants)

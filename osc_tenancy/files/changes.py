"""A change as plans and journals store it, from format 2 on."""

import msgspec

from osc_tenancy.core.findings.catalogue import Code
from osc_tenancy.core.plan import holds
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.kinds import Kind, OneOf
from osc_tenancy.core.state.snapshot import Value


class StoredChange(Value, frozen=True):
    kind: Kind
    target: str
    item: str = ''
    old: str | None = None
    new: str | None = None
    aggregate_name: str = ''
    node: str | None = None
    project: str | None = None
    claimants: frozenset[str] = frozenset()
    finding: Code | None = None
    #: The hold, in words.
    held: str | None = None

    def __post_init__(self) -> None:
        require_an_item(self.kind, self.item)

    @classmethod
    def of(cls, change: Change, held: str | None = None) -> StoredChange:
        fields = msgspec.structs.asdict(change)
        fields['held'] = held
        return cls(**fields)

    def loaded(self) -> Change:
        fields = msgspec.structs.asdict(self)
        fields['held'] = holds.Recorded(self.held) if self.held else None
        return Change(**fields)


def require_an_item(kind: Kind, item: str) -> None:
    """msgspec reports this error as a fault of the file that it decodes."""
    shape = kind.spec.shape
    if isinstance(shape, OneOf) and item not in shape.fields:
        raise ValueError(
            f'the `item` of a {kind} must be {" or ".join(shape.fields)}'
        )

"""The kinds of change: all that the core knows of each, in one table.

A change sets one item of one record, its target. The row of its kind says
where in the record that item is kept. From that follows how to read it back,
how to simulate it and how to describe it. To reverse it is the same for every
kind: swap the old value and the new. How to write it is in ``cloud/writer``.
"""

from collections.abc import Callable, Mapping
import dataclasses
import enum
from typing import Protocol, Self

from msgspec.structs import replace

from osc_tenancy.core.state import aggregates, labels, stored, witnesses
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.snapshot import (
    Aggregate,
    Node,
    Provider,
    Snapshot,
    Value,
)

#: The value of an item that is only there or not. One that is not has None.
PRESENT = 'present'

#: By item: its new value.
type Edits = Mapping[str, str | None]


class Target(enum.Enum):
    """A type of record, and the service that keeps it."""

    AGGREGATE = Aggregate, 'Nova'
    PROVIDER = Provider, 'Placement'
    NODE = Node, 'Ironic'
    #: Placement's own list of trait names, which is part of no other record.
    CLOUD = Snapshot, 'Placement'

    def __init__(self, record: type[Value], service: str) -> None:
        self.record, self.service = record, service
        self.noun = record.__name__.lower()

    def find(self, cloud: CloudIndex, uuid: str) -> Value | None:
        match self:
            case Target.AGGREGATE:
                return cloud.aggregates.get(uuid)
            case Target.PROVIDER:
                return cloud.providers.get(uuid)
            case Target.NODE:
                return cloud.nodes.get(uuid)
            case Target.CLOUD:
                return cloud.snapshot

    @property
    def is_a_machine(self) -> bool:
        return self in (Target.PROVIDER, Target.NODE)


# The shapes: the ways in which a record can keep an item.


class Existence:
    """There is no item: the record itself is created or deleted."""

    fields = ()

    def read(self, record: Value, item: str) -> str | None:
        return PRESENT

    def edit[R: Value](self, record: R, edits: Edits) -> R:
        return record


class SetOf:
    """The item is in a set, or it is not."""

    def __init__(self, field: str) -> None:
        self.fields, self._field = (field,), field

    def read(self, record: Value, item: str) -> str | None:
        return PRESENT if item in getattr(record, self._field) else None

    def edit[R: Value](self, record: R, edits: Edits) -> R:
        items = getattr(record, self._field).difference(edits)
        items = items.union(filter(edits.get, edits))
        return replace(record, **{self._field: items})


class MappingOf:
    """The item is a key in a mapping."""

    def __init__(self, field: str) -> None:
        self.fields, self._field = (field,), field

    def read(self, record: Value, item: str) -> str | None:
        value: str | None = getattr(record, self._field).get(item)
        return value

    def edit[R: Value](self, record: R, edits: Edits) -> R:
        merged = {**getattr(record, self._field), **edits}
        kept = {key: new for key, new in merged.items() if new is not None}
        return replace(record, **{self._field: kept})


class OneOf:
    """The item is the name of one of these fields."""

    def __init__(self, *fields: str) -> None:
        self.fields = fields

    def read(self, record: Value, item: str) -> str | None:
        return getattr(record, item) if item in self.fields else None

    def edit[R: Value](self, record: R, edits: Edits) -> R:
        return replace(record, **edits)


class _Change(Protocol):
    @property
    def target(self) -> str: ...
    @property
    def item(self) -> str: ...
    @property
    def value(self) -> str: ...
    @property
    def project(self) -> str | None: ...


@dataclasses.dataclass(frozen=True, kw_only=True)
class Spec:
    target: Target
    shape: Existence | SetOf | MappingOf | OneOf
    #: Can it alter who reaches what? Then ``order`` must have a lane for it.
    alters_reach: bool
    #: What a number of such changes add, as in "with 3 machines".
    noun: str
    #: Names what one such change adds, removes or sets.
    name: Callable[[CloudIndex, _Change], str]
    item_is_an_aggregate: bool = False

    def __post_init__(self) -> None:
        record = self.target.record
        if unknown := set(self.shape.fields) - set(record.__struct_fields__):
            raise TypeError(f'{record.__name__} has no field {min(unknown)}')


def _key(cloud: CloudIndex, change: _Change) -> str:
    if stored.is_setting(change.item):
        texts = [] if stored.says_empty(change.item) else [change.value]
        value = labels.setting(cloud, texts)
        return f'--{stored.setting_of(change.item)} {value}'
    project = labels.project(cloud, change.value)
    # A key that ends in the whole ID would fill a row by itself.
    if change.item == aggregates.key_for(change.value):
        return f'the key of {project}'
    return f'{change.item} = {project}'


def _trait(cloud: CloudIndex, change: _Change) -> str:
    return labels.trait(cloud, change.item, change.project)


def _witness(cloud: CloudIndex, change: _Change) -> str:
    setting = witnesses.SETTINGS.get(change.item, change.item)
    return f'the witness of --{setting}'


class Kind(enum.StrEnum):
    """Plans, journals and the ``Kind`` column have these names for good."""

    spec: Spec

    def __new__(cls, name: str, spec: Spec) -> Self:
        kind = str.__new__(cls, name)
        kind._value_, kind.spec = name, spec
        return kind

    # fmt: off
    AGGREGATE = 'aggregate', Spec(
        target=Target.AGGREGATE,
        shape=Existence(),
        alters_reach=False,
        noun='aggregate',
        name=lambda cloud, change: 'the aggregate',
    )
    KEY = 'key', Spec(
        target=Target.AGGREGATE,
        shape=MappingOf('metadata'),
        alters_reach=True,
        noun='project',
        name=_key,
    )
    HOST = 'host', Spec(
        target=Target.AGGREGATE,
        shape=SetOf('hosts'),
        alters_reach=True,
        noun='host',
        name=lambda cloud, change: f'host {change.item}',
    )
    MEMBER = 'member', Spec(
        target=Target.PROVIDER,
        shape=SetOf('aggregates'),
        item_is_an_aggregate=True,
        alters_reach=True,
        noun='machine',
        name=lambda cloud, change: labels.provider(cloud, change.target),
    )
    HOLDER = 'holder', Spec(
        target=Target.NODE,
        shape=OneOf('owner', 'lessee'),
        alters_reach=True,
        noun='holder',
        name=lambda cloud, change: change.item,
    )
    NODE_TRAIT = 'node-trait', Spec(
        target=Target.NODE,
        shape=SetOf('traits'),
        alters_reach=False,
        noun='trait',
        name=_trait,
    )
    PROVIDER_TRAIT = 'provider-trait', Spec(
        target=Target.PROVIDER,
        shape=SetOf('traits'),
        alters_reach=False,
        noun='trait',
        name=_trait,
    )
    WITNESS = 'witness', Spec(
        target=Target.CLOUD,
        shape=SetOf('witnesses'),
        alters_reach=False,
        noun='witness',
        name=_witness,
    )
    # fmt: on


TRAIT_KINDS = frozenset([Kind.NODE_TRAIT, Kind.PROVIDER_TRAIT])

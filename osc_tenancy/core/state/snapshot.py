"""A snapshot: what the four services said, as plain values."""

import datetime
from typing import Annotated, Literal, NamedTuple

import msgspec

type Moment = Annotated[datetime.datetime, msgspec.Meta(tz=True)]
type ProviderKind = Literal['compute', 'orphan', 'auxiliary', 'other']

_DEPLOYED = frozenset(
    [
        *(
            'deploying',
            'wait call-back',
            'deploy hold',
            'deploy failed',
            'active',
        ),
        *('rescuing', 'rescue wait', 'rescue', 'rescue failed'),
        *('unrescuing', 'unrescue failed', 'adopting'),
        *('servicing', 'service wait', 'service hold', 'service failed'),
    ]
)
# In these too, Ironic refuses a new owner or lessee.
_IN_TRANSITION = frozenset(
    ['cleaning', 'clean wait', 'clean hold', 'deleting', 'inspecting']
)


class Value(
    msgspec.Struct,
    frozen=True,
    omit_defaults=True,
    forbid_unknown_fields=True,
    gc=False,
):
    """Immutable, cheap to make in bulk, and storable as JSON."""


class Project(Value, frozen=True):
    id: str
    name: str
    enabled: bool = True
    domain: str | None = None


class User(Value, frozen=True):
    id: str
    name: str


class Instance(Value, frozen=True):
    uuid: str
    project: str | None = None
    # Ironic refuses to rebuild the instance if the node loses one of these.
    traits: frozenset[str] = frozenset()
    # When the node last changed state. Snapshots before format 3 lack it.
    since: Moment | None = None


class Node(Value, frozen=True):
    uuid: str
    name: str | None = None
    owner: str | None = None
    lessee: str | None = None
    automatic_lessee: bool = False
    traits: frozenset[str] = frozenset()
    instance: Instance | None = None
    # Ironic's provision state. Snapshots of format 1 do not have it.
    state: str | None = None
    maintenance: bool = False
    resource_class: str | None = None

    @property
    def is_occupied(self) -> bool:
        """Is anything deployed here, whether by Nova or by hand?"""
        return self.instance is not None or self.state in _DEPLOYED

    @property
    def is_in_transition(self) -> bool:
        return self.state in _IN_TRANSITION


class Child(NamedTuple):
    """A node that is part of another. Ironic lists those only if asked."""

    node: Node
    parent: str


class Provider(Value, frozen=True):
    """A resource provider, with just the aggregates and traits that matter.

    Instances land only on a ``compute`` provider, which is a Nova compute
    node. An ``orphan`` is named after a node that Ironic no longer has. An
    ``auxiliary`` provider is a child or a sharing provider. An ``other``
    provider belongs to another service, as Neutron's segments do.
    """

    uuid: str
    name: str
    kind: ProviderKind = 'compute'
    aggregates: frozenset[str] = frozenset()
    traits: frozenset[str] = frozenset()
    host: str | None = None
    # For a VM host with no disk of its own, the sharing providers that have.
    disk_from: frozenset[str] = frozenset()
    # Placement has no room on it, or its nova-compute is down or disabled.
    # This is read only for project show and for a saved snapshot.
    withheld: bool = False
    # The servers on it. They are read only for a dedicated VM host.
    instances: tuple[Instance, ...] = ()


class Aggregate(Value, frozen=True):
    id: int
    uuid: str
    name: Annotated[str, msgspec.Meta(min_length=1)]
    hosts: frozenset[str] = frozenset()
    metadata: dict[str, str] = msgspec.field(default_factory=dict)


class Snapshot(Value, frozen=True):
    cloud: str
    taken_at: str
    login_project: str | None
    projects: tuple[Project, ...]
    nodes: tuple[Node, ...]
    providers: tuple[Provider, ...]
    aggregates: tuple[Aggregate, ...]
    # Nova's newest microversion. Only the host filter needs it.
    nova_version: tuple[int, int] | None = None
    # The name of each domain, by ID. They are read only when needed.
    domains: dict[str, str] = msgspec.field(default_factory=dict)
    # The names of the probes that were killed before they had cleaned up.
    killed_probes: tuple[str, ...] = ()
    # The trait names in Placement that say which policy was stored.
    witnesses: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        require_a_time('taken_at', self.taken_at)


def require_a_time(field: str, text: str) -> None:
    """msgspec reports this error as a fault of the file that it decodes."""
    try:
        year = datetime.datetime.fromisoformat(text).year
    except ValueError:
        raise ValueError(f'`{field}` is no ISO 8601 time') from None
    # In these years, adding an offset from UTC can overflow.
    if year in (datetime.MINYEAR, datetime.MAXYEAR):
        raise ValueError(f'`{field}` is in the year {year}')

"""How to write each kind of change. It sends what was planned, and no more."""

from collections.abc import Callable, Iterable, Iterator
import contextlib
import itertools
from typing import NamedTuple

from osc_tenancy import errors
from osc_tenancy.cloud import grid, ironic, placement
from osc_tenancy.cloud.services import Services
from osc_tenancy.core.grouping import grouped
from osc_tenancy.core.plan.changes import Change, by_target
from osc_tenancy.core.plan.kinds import Kind, Target
from osc_tenancy.core.state import aggregates
from osc_tenancy.core.state.snapshot import Snapshot

_FEWEST_FOR_BULK = 20

#: Is told of changes just before they are sent. If it raises, they are not.
type Announce = Callable[[list[Change]], None]


class Conflict(errors.TenancyError):
    """Someone else's change is in the way."""


class Writer:
    def __init__(self, services: Services, snapshot: Snapshot) -> None:
        self._services = services
        self._aggregates = {a.uuid: a for a in snapshot.aggregates}
        #: The UUID that Nova gave to each aggregate, by its planned one.
        self.created: dict[str, str] = {}
        self._provider_count = len(snapshot.providers)
        self._trait_guesses: dict[str, placement.Versioned] = {}
        self._known_traits = {t for p in snapshot.providers for t in p.traits}

    def read_ahead(self, due: list[Change]) -> None:
        """Read every provider's traits in bulk, if that beats a read for each.

        Each provider's generation is read before its traits are. So if they
        change in between, Placement refuses the write that relies on them.
        """
        service = self._services.placement
        count = len({c.target for c in due if c.kind is Kind.PROVIDER_TRAIT})
        if count < _FEWEST_FOR_BULK + self._provider_count // 10:
            return
        with contextlib.suppress(errors.ServiceError):
            rows = service.providers()
            in_use = service.traits_in_use()
            if count > 2 * len(in_use):
                index = grid.Index(self._services.run, service, 'traits')
                index.add_each(in_use)
                self._trait_guesses = {
                    row.uuid: placement.Versioned(
                        frozenset(index.found[row.uuid]), row.generation
                    )
                    for row in rows
                }

    def write(self, batch: list[Change], announce: Announce) -> None:
        """Write one of the batches that ``batches`` has made."""
        with self._unless_deleted(batch):
            _method(batch[-1].kind).write(self, batch, announce)

    @contextlib.contextmanager
    def _unless_deleted(self, changes: list[Change]) -> Iterator[None]:
        """Let a write fail if all of its machines have just been deleted.

        They need no change, and the rest of the plan is as safe as if it had
        been made.
        """
        try:
            yield
        except errors.ServiceError as error:
            if error.status != 404 or not all(
                self._is_deleted(group[0])
                for group in by_target(changes).values()
            ):
                raise

    def _is_deleted(self, change: Change) -> bool:
        services, uuid = self._services, change.target
        match change.kind.spec.target:
            case Target.NODE:
                return not services.ironic.node(uuid)
            case Target.PROVIDER:
                return not services.placement.providers(uuid=uuid)
            case Target.AGGREGATE | Target.CLOUD:
                return False

    def _aggregate(self, batch: list[Change], announce: Announce) -> None:
        *keys, change = batch
        if change.new:
            self._create(change, announce)
        else:
            self._delete(change, keys, announce)

    def _create(self, change: Change, announce: Announce) -> None:
        announce([change])
        made = self._services.nova.create(change.aggregate_name)
        # The name may be taken by our own earlier try, whose reply was lost.
        # That one is blank, or has our marker.
        is_blank = not (made.metadata or made.hosts)
        if not is_blank and aggregates.MARKER_KEY not in made.metadata:
            raise Conflict('someone has just taken that name')
        self._aggregates |= {change.target: made, made.uuid: made}
        self.created[change.target] = made.uuid

    def _delete(
        self, change: Change, keys: list[Change], announce: Announce
    ) -> None:
        """Delete an aggregate that has only the ``keys`` that go with it."""
        nova, providers = (
            self._services.nova,
            self._services.placement.providers,
        )
        if not (now := nova.aggregate(self._aggregates[change.target].id)):
            return
        has_other_keys = now.metadata.items() - {(c.item, c.old) for c in keys}
        # If it is deleted with its keys, its members leave afterwards.
        if has_other_keys or (not keys and providers(member_of=now.uuid)):
            raise Conflict('someone has just added to the aggregate')
        announce([*(c for c in keys if c.item in now.metadata), change])
        nova.delete(now.id)

    def _keys(self, batch: list[Change], announce: Announce) -> None:
        nova = self._services.nova
        aggregate = self._aggregates[batch[0].target]
        values = aggregate.metadata
        if any(change.old is not None for change in batch):
            # Nova cannot refuse a write that rests on an old read, as
            # Placement does. Reading again just before narrows that window.
            now = nova.aggregate(aggregate.id)
            values = now.metadata if now else {}
            batch = [c for c in batch if values.get(c.item) != c.new]
            if any(values.get(change.item) != change.old for change in batch):
                raise Conflict('someone has just changed the key')
        if batch:
            announce(batch)
            keys = {change.item: change.new for change in batch}
            nova.set_keys(aggregate.id, keys, has=len(values))

    def _host(self, batch: list[Change], announce: Announce) -> None:
        [change] = batch
        announce(batch)
        aggregate = self._aggregates[change.target]
        self._services.nova.set_host(
            aggregate.id, change.item, bool(change.new)
        )

    def _memberships(self, batch: list[Change], announce: Announce) -> None:
        by_uuid = {self._aggregates[c.item].uuid: c for c in batch}
        self._edit_provider('aggregates', by_uuid, announce)

    def _provider_traits(
        self, batch: list[Change], announce: Announce
    ) -> None:
        for change in batch:
            if change.new and change.item not in self._known_traits:
                self._services.placement.create_trait(change.item)
                self._known_traits.add(change.item)
        by_trait = {change.item: change for change in batch}
        guess = self._trait_guesses.pop(batch[0].target, None)
        self._edit_provider('traits', by_trait, announce, guess)

    def _edit_provider(
        self,
        attribute: placement.Attribute,
        by_item: dict[str, Change],
        announce: Announce,
        guess: placement.Versioned | None = None,
    ) -> None:
        def edit(present: frozenset[str]) -> frozenset[str]:
            due = {
                item: change
                for item, change in by_item.items()
                if (item in present) != bool(change.new)
            }
            if due:
                announce(list(due.values()))
            return present.symmetric_difference(due)

        uuid = next(iter(by_item.values())).target
        self._services.placement.update(uuid, attribute, edit, guess)

    def _witness(self, batch: list[Change], announce: Announce) -> None:
        [change], service = batch, self._services.placement
        announce(batch)
        write = service.create_trait if change.new else service.delete_trait
        write(change.item)

    def _holders(self, batch: list[Change], announce: Announce) -> None:
        """Hand over one node, with its children."""
        services, leader = self._services, batch[0].node
        due = {
            uuid: self._holders_due(uuid, changes)
            for uuid, changes in by_target(batch).items()
        }
        # Once the parent has moved, a rerun could not tell which children
        # were its holder's. So they go first.
        for uuid in sorted(due, key=lambda each: each == leader):
            if due[uuid]:
                announce(due[uuid])
                fields = {change.item: change.new for change in due[uuid]}
                with self._unless_deleted(due[uuid]):
                    services.ironic.update(uuid, fields)

    def _holders_due(self, uuid: str, changes: list[Change]) -> list[Change]:
        services = self._services
        if not (node := services.ironic.node(uuid)):
            return []
        due = [c for c in changes if getattr(node, c.item) != c.new]
        if any(getattr(node, change.item) != change.old for change in due):
            raise Conflict('someone has just changed its owner or lessee')
        # A server may have been given the node just before it was closed.
        # Placement has that claim well before Ironic hears of it.
        if due and (node.is_occupied or services.placement.is_claimed(uuid)):
            raise Conflict('a server has just been placed on the node')
        if due and node.is_in_transition:
            raise Conflict(f'the node has just entered the state {node.state}')
        return due

    def _node_trait(self, batch: list[Change], announce: Announce) -> None:
        [change], service = batch, self._services.ironic
        announce(batch)
        # Ironic can also replace a node's whole list, but would not notice
        # that someone else had changed it meanwhile.
        write = service.add_trait if change.new else service.remove_trait
        try:
            write(change.target, change.item)
        except errors.ServiceError as error:
            if error.status != 403:
                raise
            command = ironic.grant_command(
                self._services.baremetal_login, 'member'
            )
            raise errors.ServiceError(
                'Ironic does not let this login write traits. Give --traits '
                f'off, or run: {command}',
                403,
            ) from error


class _Method(NamedTuple):
    write: Callable[[Writer, list[Change], Announce], None]
    #: The service takes one such change a request.
    one_by_one: bool = False
    #: The changes to a node and to its children are made together.
    by_family: bool = False


def _method(kind: Kind) -> _Method:
    """Say how to write a kind of change. mypy insists on a case for each."""
    match kind:
        case Kind.AGGREGATE:
            return _Method(Writer._aggregate)
        case Kind.KEY:
            return _Method(Writer._keys)
        case Kind.HOST:
            return _Method(Writer._host, one_by_one=True)
        case Kind.MEMBER:
            return _Method(Writer._memberships)
        case Kind.HOLDER:
            return _Method(Writer._holders, by_family=True)
        case Kind.NODE_TRAIT:
            return _Method(Writer._node_trait, one_by_one=True)
        case Kind.PROVIDER_TRAIT:
            return _Method(Writer._provider_traits)
        case Kind.WITNESS:
            return _Method(Writer._witness, one_by_one=True)


def by_record(changes: Iterable[Change]) -> list[list[Change]]:
    """Group the changes that must not be sent side by side."""
    return grouped(
        changes, lambda c: c.node if _method(c.kind).by_family else c.target
    )


def batches(group: list[Change]) -> list[list[Change]]:
    """Cut one record's changes into the batches that ``Writer`` takes."""
    if any(c.kind is Kind.AGGREGATE and c.new is None for c in group):
        return [group]  # The keys before it go in the same request.
    found = []
    for kind, run in itertools.groupby(group, lambda change: change.kind):
        if _method(kind).one_by_one:
            found += [[change] for change in run]
        else:
            found.append(list(run))
    return found

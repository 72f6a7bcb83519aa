"""Making one batch of changes: those of one kind to one target."""

from collections.abc import Callable
import contextlib

from osc_tenancy import errors
from osc_tenancy.cloud import grid, ironic, placement
from osc_tenancy.cloud.services import Services
from osc_tenancy.core.plan.changes import Change, Kind, by_target
from osc_tenancy.core.state import aggregates
from osc_tenancy.core.state.snapshot import Aggregate, Snapshot

_FEWEST_FOR_BULK = 20
# Nova's time to delete keys grows with the square of their number.
_MOST_KEYS_ONE_BY_ONE = 200

# Is called with changes just before they are sent. If it raises, they are not.
type Announce = Callable[[list[Change]], None]


class Conflict(errors.TenancyError):
    """Someone else's change is in the way."""


class Writer:
    def __init__(self, services: Services, snapshot: Snapshot) -> None:
        self._services = services
        self._aggregates = {a.uuid: a for a in snapshot.aggregates}
        #: The UUID that Nova gave to each aggregate, by its planned one.
        self.created: dict[str, str] = {}
        self._endings: dict[str, list[Change]] = {}
        self._provider_count = len(snapshot.providers)
        self._trait_guesses: dict[str, placement.Versioned] = {}
        self._known_traits = {t for p in snapshot.providers for t in p.traits}

    def expect(self, ready: list[Change]) -> None:
        """Note the changes that will end each aggregate that is to go."""
        self._endings = by_target(
            change
            for change in ready
            if change.new is None
            and (change.is_marker or change.kind is Kind.AGGREGATE)
        )

    def expect_trait_writes(self, count: int) -> None:
        """Read every provider's traits in bulk, if that beats ``count`` reads.

        Each provider's generation is read before its traits are. So if they
        change in between, Placement refuses the write that relies on them.
        """
        service = self._services.placement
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
        write = {
            Kind.AGGREGATE: self._aggregate,
            Kind.KEY: self._keys,
            Kind.HOST: self._host,
            Kind.MEMBER: self._memberships,
            Kind.HOLDER: self._holders,
            Kind.NODE_TRAIT: self._node_trait,
            Kind.PROVIDER_TRAIT: self._provider_traits,
        }[batch[0].kind]
        try:
            write(batch, announce)
        except errors.ServiceError as error:
            # A machine that has been deleted needs no change, and the rest of
            # the plan is as safe as if it had been made.
            if error.status != 404 or not self._is_deleted(batch[0]):
                raise

    def _is_deleted(self, change: Change) -> bool:
        if change.kind in (Kind.NODE_TRAIT, Kind.HOLDER):
            return not self._services.ironic.node(change.target)
        on_a_provider = change.kind in (Kind.MEMBER, Kind.PROVIDER_TRAIT)
        return on_a_provider and not self._services.placement.providers(
            uuid=change.target
        )

    def _aggregate(self, batch: list[Change], announce: Announce) -> None:
        [change], nova = batch, self._services.nova
        if change.new:
            announce(batch)
            made = nova.create(change.aggregate_name)
            # A blank one is our own, from a try whose reply was lost.
            if (
                made.metadata or made.hosts
            ) and aggregates.MARKER_KEY not in made.metadata:
                raise Conflict('someone has just taken that name')
            self._aggregates |= {change.target: made, made.uuid: made}
            self.created[change.target] = made.uuid
        elif now := nova.aggregate(self._aggregates[change.target].id):
            if now.metadata or self._services.placement.providers(
                member_of=now.uuid
            ):
                raise Conflict('someone has just added to the aggregate')
            announce(batch)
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
            if now and (ending := self._ends_at_once(now, batch)):
                announce(batch + ending)
                nova.delete(now.id)
                return
        if batch:
            announce(batch)
            keys = {change.item: change.new for change in batch}
            nova.set_keys(aggregate.id, keys, has=len(values))

    def _ends_at_once(
        self, aggregate: Aggregate, batch: list[Change]
    ) -> list[Change]:
        """Return the later changes that deleting the aggregate now would make.

        That is only for a large one which this batch would leave with no key,
        and which is to be deleted anyway. To the scheduler it is all the same.
        """
        ending = self._endings.get(aggregate.uuid, [])
        removed = {c.item for c in batch + ending if c.new is None}
        is_due = (
            len(batch) > _MOST_KEYS_ONE_BY_ONE
            and all(change.new is None for change in batch)
            and any(change.kind is Kind.AGGREGATE for change in ending)
            and removed.issuperset(aggregate.metadata)
            and not aggregate.hosts
        )
        return ending if is_due else []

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

"""Holds: why a change is not made.

A hold is a value, which planning compares and passes on. It is put into words
only to be shown or saved.
"""

from collections.abc import Hashable
import enum
import math
import re
from typing import Protocol

from osc_tenancy.core.access.effects import Shift
from osc_tenancy.core.findings import remedies
from osc_tenancy.core.state import labels
from osc_tenancy.core.state.aggregates import MARKER_KEY, zone_of
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.project_sets import ProjectSet
from osc_tenancy.core.state.snapshot import Value
from osc_tenancy.core.state.traits import IRONIC_LIMIT

_FLAVORS_TO_NAME = 3


class Hold(Hashable, Protocol):
    def words(self, cloud: CloudIndex) -> str:
        """Word the hold, for the cloud that its change was planned on."""


class Because(enum.Enum):
    """The holds that have no subject besides their change."""

    APPEND_ONLY = '--mode append takes nothing away'
    MODE_UNKNOWN = (
        'the pool is right under only one pre-filter mode, and it is not '
        'certain which Nova has: probe, or store it with settings set '
        '--scheduler prefilter or --scheduler prefilter-required'
    )
    SETTINGS_NEEDED = (
        'the settings stay for as long as any aggregate of ours does'
    )
    EARLIER_FAILURE = 'a change that must come first did not succeed'

    # Of an aggregate.
    ADDED_TO = 'others have added to the aggregate since'
    MARKER_TAKEN = 'another aggregate has its marker now'
    MARKER_COPIED = (
        f'another aggregate carries the same {MARKER_KEY} marker: remove it '
        'from the copy'
    )

    # Of a node.
    FULL_OF_TRAITS = (
        f"the node has Ironic's limit of {IRONIC_LIMIT} traits: remove one"
    )
    OCCUPIED = 'the node is occupied: have its instance deleted first'
    LEASED_TO_OCCUPANT = (
        'the node is occupied, and Ironic will clear any lessee when its '
        'instance is deleted: have that deleted first, and then lease the node'
    )
    AUTOMATIC_LESSEE = (
        'Ironic marks any lessee of the node as automatic, and such a lease '
        'grants nothing: boot and delete one server there, and then lease the '
        'node'
    )

    # Of a plan that was reviewed.
    NOT_REVIEWED = 'not in the reviewed plan'
    ENTITLEMENT_OUTDATED = (
        "the node's entitlement has changed since the plan was made"
    )
    VALUE_OUTDATED = 'the old value has changed since the plan was made'
    PLAN_OUTDATED = 'the cloud has changed since the plan was made'

    # Of an undo.
    NAME_TAKEN = 'another aggregate has taken its name'
    VALUE_CHANGED = 'someone has changed it since'
    ENTITLEMENT_CHANGED = "the node's entitlement has changed since"

    def words(self, cloud: CloudIndex) -> str:
        return self.value


class WaitsFor(Value, frozen=True):
    """The change needs another, which has this hold."""

    cause: Hold

    def words(self, cloud: CloudIndex) -> str:
        return f'waits for a held change: {self.cause.words(cloud)}'


def waiting_for(hold: Hold) -> WaitsFor:
    """Name the hold at the start of a chain, which is the one to act on."""
    return hold if isinstance(hold, WaitsFor) else WaitsFor(hold)


class Harmful(Value, frozen=True):
    """The change would break one of the gate's rules."""

    shift: Shift
    provider: str
    projects: ProjectSet
    #: Those of them that would have no way to the host's only disk.
    without_disk: ProjectSet
    #: Set if a change that might have prevented the harm is itself held.
    waits: WaitsFor | None = None

    def words(self, cloud: CloudIndex) -> str:
        ids = cloud.numbering.ids(self.projects)
        who = labels.projects(cloud, ids)
        what = labels.provider(cloud, self.provider)
        harm = f'{who} would lose {what}'
        if self.shift is Shift.LEAK_OPENED:
            harm = f'{who} would reach {what}, which is private to others'
        elif self.without_disk:
            remedy = remedies.keeping_disk(
                cloud,
                cloud.providers[self.provider],
                min(cloud.numbering.ids(self.without_disk)),
                is_dedicated=self.shift is Shift.OWN_LOST,
            )
            harm += f', which has only shared disk: {remedy}'
        if not self.waits:
            return harm
        return f'{harm}, so this {self.waits.words(cloud)}'


class Ignored(Value, frozen=True):
    #: The ignore rule, as a flag with its value.
    rule: str

    def words(self, cloud: CloudIndex) -> str:
        return f'{self.rule} leaves it out'


class OtherUse(Value, frozen=True):
    """A node would lose more than a tenant by leaving this aggregate."""

    aggregate: str
    use: str

    def words(self, cloud: CloudIndex) -> str:
        return (
            f'the aggregate is also {self.use}. Move its tenant keys to '
            'another or, to remove its inexact keys and the nodes that leak, '
            f'heal with --adopt {self.aggregate}'
        )


class InAnotherZone(Value, frozen=True):
    #: The aggregate of that zone.
    aggregate: str

    def words(self, cloud: CloudIndex) -> str:
        zone = zone_of(cloud.aggregates[self.aggregate])
        return (
            f'Placement has the node in zone {zone} already: take it out of '
            f'aggregate {self.aggregate} there, and keep its other aggregates'
        )


class MoreThanAZone(Value, frozen=True):
    """A node would gain or lose more than a zone by joining the aggregate."""

    use: str

    def words(self, cloud: CloudIndex) -> str:
        return (
            f"the zone's aggregate also {self.use}: add the host to another "
            'aggregate that has this zone and nothing else'
        )


class SettingLost(Value, frozen=True):
    name: str

    def words(self, cloud: CloudIndex) -> str:
        return (
            f'the stored --{self.name} is lost, and could alter this: give it '
            'to settings set or settings unset'
        )


class Gone(Value, frozen=True):
    #: 'aggregate', 'provider' or 'node'.
    what: str

    def words(self, cloud: CloudIndex) -> str:
        return f'the {self.what} is gone'


class HolderDeleted(Value, frozen=True):
    #: 'owner' or 'lessee'.
    field: str

    def words(self, cloud: CloudIndex) -> str:
        return f'its former {self.field} has been deleted'


class InTransition(Value, frozen=True):
    state: str | None
    is_a_child: bool

    def words(self, cloud: CloudIndex) -> str:
        which = 'its child node' if self.is_a_child else 'the node'
        return (
            f'{which} is in the state {self.state}, in which Ironic refuses '
            'the change: run this again once that has ended'
        )


class InstanceNeedsTrait(Value, frozen=True):
    instance: str

    def words(self, cloud: CloudIndex) -> str:
        return (
            f'instance {self.instance} requires the trait, and could not be '
            'rebuilt without it'
        )


class FlavorsNeedTrait(Value, frozen=True):
    flavors: tuple[str, ...]

    def words(self, cloud: CloudIndex) -> str:
        few = self.flavors[:_FLAVORS_TO_NAME]
        return (
            f'flavor {labels.listed(few, len(self.flavors))} could not be '
            'scheduled without it: unset the trait there or delete the '
            'flavor, and purge again'
        )


class Fate(enum.Enum):
    """How ``--max-revoke`` sees a private node move."""

    CHANGES_HANDS = 'change hands'
    LEFT_TO_NOBODY = 'be left to nobody (are their owners project IDs?)'
    TAKEN_BY_LOGIN = (
        'become private to the project of this login (if it only enrolled '
        'them, give it as --shared-owner)'
    )


class _OverLimit(Value, frozen=True):
    count: int
    total: int

    def _with_way_out(self, problem: str) -> str:
        enough = math.ceil(self.count * 100 / self.total)
        return f'{problem}. If that is right, give --max-revoke {enough}'


class TooManyMoved(_OverLimit, frozen=True):
    fates: tuple[tuple[Fate, int], ...]

    def words(self, cloud: CloudIndex) -> str:
        each = '; '.join(f'{n:,} would {fate.value}' for fate, n in self.fates)
        return self._with_way_out(
            f'{self.count:,} of {self.total:,} nodes would move at once: '
            f'{each}'
        )


class TooManyShared(_OverLimit, frozen=True):
    def words(self, cloud: CloudIndex) -> str:
        return self._with_way_out(
            f'{self.count:,} of {self.total:,} private nodes would become '
            'shared'
        )


class TooManyUnpooled(_OverLimit, frozen=True):
    def words(self, cloud: CloudIndex) -> str:
        return self._with_way_out(
            f"Keystone no longer has {self.count:,} of the pool's "
            f'{self.total:,} projects'
        )


class Recorded(Value, frozen=True):
    """A hold that was read from a file, which keeps only its words."""

    text: str

    def words(self, cloud: CloudIndex) -> str:
        return self.text


def is_a_doubt(hold: Hold | None) -> bool:
    """Does this hold say that we may be wrong about whose a machine is?"""
    return isinstance(hold, _OverLimit | SettingLost)


def gist(reason: Hold | str | None) -> Hashable:
    """Return what a reason shares with its like, which name other nodes."""
    match reason:
        case WaitsFor(cause):
            return gist(cause)
        case Harmful(shift):
            return Harmful, shift is Shift.LEAK_OPENED
        case InstanceNeedsTrait() | FlavorsNeedTrait() | InTransition():
            return type(reason)
        case Recorded(text) | str(text):
            # Of these and of a service's errors, we have only the words.
            harm = re.search(' would (reach|lose) ', text)
            return harm[0] if harm else text[-20:]
    return reason

"""Saved plans."""

from collections.abc import Iterable

import msgspec

from osc_tenancy.core.audit import Audit
from osc_tenancy.core.plan import excerpt
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.gate import Plan
from osc_tenancy.core.plan.selection import Selection
from osc_tenancy.core.state.settings import Settings
from osc_tenancy.core.state.snapshot import Snapshot, User, require_a_time
from osc_tenancy.files import documents, format_1
from osc_tenancy.files.changes import StoredChange


class _Common(documents.Header, frozen=True):
    cloud: str
    made_at: str
    settings: Settings
    selection: Selection

    def __post_init__(self) -> None:
        require_a_time('made_at', self.made_at)


class _Plan[T](_Common, frozen=True):
    # None if it was made from a snapshot, or is of format 1.
    user: User | None
    changes: list[T]
    # The part of the cloud that it names or affects. None in format 1.
    before: Snapshot | None
    # What the dry run said below its rows. Older plans do not have these.
    shortfalls: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()


class SavedPlan(_Plan[Change], frozen=True):
    """A plan of either format, as it is loaded."""


class _Format2(_Plan[StoredChange], frozen=True):
    pass


class _Format1(_Common, frozen=True):
    changes: list[format_1.OldChange]


def save(
    path: str,
    audit: Audit,
    plan: Plan,
    user: User | None,
    shortfalls: Iterable[str] = (),
    remarks: Iterable[str] = (),
) -> None:
    saved = _Format2(
        *documents.header('plan'),
        audit.snapshot.cloud,
        audit.snapshot.taken_at,
        audit.settings,
        audit.selection,
        user,
        [
            StoredChange.of(c, c.held.words(plan.cloud) if c.held else None)
            for c in plan.changes
        ],
        excerpt.of(plan),
        tuple(shortfalls),
        tuple(remarks),
    )
    documents.save(path, saved)


def load(path: str) -> SavedPlan:
    # Format 3 only adds settings, and a kind of change.
    shapes: dict[int, type[_Format1 | _Format2]] = {
        1: _Format1,
        2: _Format2,
        3: _Format2,
    }
    found = documents.decode(
        path, documents.read(path, 'plan'), 'plan', shapes
    )
    fields = msgspec.structs.asdict(found)
    if isinstance(found, _Format2):
        fields['changes'] = [change.loaded() for change in found.changes]
    else:
        changes = [change.upgraded() for change in found.changes]
        fields |= {'user': None, 'before': None, 'changes': changes}
    return SavedPlan(**fields)

"""Storing settings, and keeping their witnesses in step."""

from collections.abc import Iterable

from osc_tenancy import errors, flags
from osc_tenancy.core.access.verdicts import Verdicts
from osc_tenancy.core.plan import changes
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.kinds import Kind
from osc_tenancy.core.state import layers, stored, witnesses
from osc_tenancy.core.state.aggregates import MARKER_KEY, SETTINGS_MARKER
from osc_tenancy.core.state.snapshot import Aggregate, Snapshot


def for_heal(snapshot: Snapshot, given: flags.Values) -> list[Change]:
    """Store the policy that heal was given, where the cloud has none yet."""
    kept, lost = layers.kept_in(snapshot), witnesses.lost(snapshot)
    new = {n: v for n, v in given.items() if n not in kept and n not in lost}
    # Storing these again replaces a name that was typed by hand with its ID.
    new |= {n: v for n, v in kept.items() if flags.ALL[n].takes.names}
    aggregate = _aggregate(snapshot)
    keys = _keys(aggregate, stored.edits_to_set(aggregate, new))
    return [*keys, *_witnessing(snapshot, keys)]


def refuse_needless_confining(verdicts: Verdicts) -> None:
    """Once it is stored, that is a finding, and stops no command."""
    settings, kept = verdicts.settings, layers.kept_in(verdicts.cloud.snapshot)
    is_new = settings.confine and 'confine' not in kept
    if is_new and not (settings.prefilter or settings.enforces_nothing):
        raise errors.TenancyError(
            '--confine needs the pre-filter, since nothing else can keep a '
            'project off shared nodes and VM hosts.'
        )


def for_operator(snapshot: Snapshot, new: flags.Values) -> list[Change]:
    """Replace these settings, and mark the aggregate if it is unmarked."""
    aggregate = _aggregate(snapshot)
    edits = stored.edits_to_set(aggregate, new)
    keys = _keys(aggregate, edits | {MARKER_KEY: SETTINGS_MARKER})
    return [*keys, *_witnessing(snapshot, keys)]


def over_defaults(
    before: Snapshot | None, written: list[Change]
) -> list[Change]:
    """Retell a run as if the default had been stored wherever nothing was.

    Undo then stores that default. If it left nothing, the next heal with an
    old block in its clouds.yaml would bring the setting back.
    """
    if not (before and (aggregate := stored.find(before.aggregates))):
        return written
    had = {stored.setting_of(key) for key in aggregate.metadata}
    names = {stored.setting_of(c.item) for c in written if c.is_setting}
    new = {n: flags.DEFAULTS[n] for n in flags.POLICY if n in names - had}
    defaults = _keys(aggregate, stored.edits_to_set(None, new))
    return [*(change.inverted() for change in defaults), *written]


def rewitnessed(snapshot: Snapshot, undo: list[Change]) -> list[Change]:
    """Replace an undo's witnesses by those that its settings call for."""
    rest = [change for change in undo if change.kind is not Kind.WITNESS]
    if not any(change.is_of_the_settings for change in undo):
        return rest
    values = _values_after(snapshot, rest)
    # A setting that was lost before a purge is lost again after its undo.
    of_lost = [
        change
        for change in undo
        if change.kind is Kind.WITNESS
        and change.new
        and witnesses.SETTINGS.get(change.item) not in values
    ]
    return [*rest, *_witnessing(snapshot, rest), *of_lost]


def to_witness(trait: str, add: bool) -> Change:
    return Change(Kind.WITNESS, 'traits', trait, *changes.old_and_new(add))


def _witnessing(snapshot: Snapshot, planned: Iterable[Change]) -> list[Change]:
    """Give each setting the witness that it needs after these changes.

    A lost setting has no value to go by, so its witness is left alone.
    """
    values = _values_after(snapshot, planned)
    needed = {
        trait: values[name] != flags.DEFAULTS[name]
        for name, trait in witnesses.TRAITS.items()
        if name in values
    }
    return [
        to_witness(trait, is_needed)
        for trait, is_needed in needed.items()
        if is_needed != (trait in snapshot.witnesses)
    ]


def _values_after(
    snapshot: Snapshot, planned: Iterable[Change]
) -> flags.Values:
    aggregate = _aggregate(snapshot)
    edits = {
        change.item: change.new
        for change in changes.ready(planned)
        if change.kind is Kind.KEY and change.target == aggregate.uuid
    }
    return stored.values([stored.edited(aggregate, edits)])


def _aggregate(snapshot: Snapshot) -> Aggregate:
    found = stored.find(stored.as_in_a_turn(snapshot).aggregates)
    assert found
    return found


def _keys(aggregate: Aggregate, edits: stored.Edits) -> list[Change]:
    return [
        changes.to_key(aggregate, key, value)
        for key, value in edits.items()
        if aggregate.metadata.get(key) != value
    ]

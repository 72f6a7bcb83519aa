"""The record of what the scheduler was seen to enforce, and when.

It is part of the settings aggregate's metadata, which ``stored`` describes.
Times are ISO 8601, so that ``openstack aggregate show`` is readable.
"""

from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

import msgspec

from osc_tenancy import errors
from osc_tenancy.core.state import stored
from osc_tenancy.core.state.snapshot import Aggregate, Moment, Snapshot, Value

#: No request shows the host filter.
type VisibleMode = Literal['prefilter', 'prefilter-required', 'owner-filter']

# The plain pre-filter lets a new project reach every node. The others do not.
_STRENGTH = {'prefilter': 1, 'prefilter-required': 2, 'owner-filter': 2}


class Observation(Value, frozen=True):
    """What a full probe saw the scheduler enforce."""

    at: Moment
    modes: tuple[VisibleMode, ...]
    # What the owner filter said of its configuration, if it answered.
    filter_rules: str | None = None
    max_results: int | None = None
    # What an earlier probe saw, if that was stronger.
    strongest: tuple[VisibleMode, ...] = ()


class Record(NamedTuple):
    """Each field is one key of the metadata."""

    probe: Observation | None = None
    #: When a light check last agreed with that probe.
    checked_at: Moment | None = None
    #: When one last disagreed. Only a full probe clears this.
    doubted_at: Moment | None = None
    #: When one last failed, in a way that may pass.
    check_failed_at: Moment | None = None
    #: When policy or a quota last refused one.
    check_refused_at: Moment | None = None
    #: When a full probe last failed, or did not bear out what prompted it.
    probe_failed_at: Moment | None = None

    def after_probe(
        self,
        seen: Observation,
        accepted: Collection[str] | None,
        was_suspected: bool = False,
        keeps_doubt: bool = False,
    ) -> Record:
        """Return the record with a full probe's result in it.

        ``accepted`` are the stored modes, if there are any. The probe
        ``was_suspected`` to show a change, if a light check or a stranger's
        server called for it. It ``keeps_doubt`` if it shows none, although a
        light check has just got through a barrier.
        """
        old = self.probe
        if old:
            seen = msgspec.structs.replace(
                seen, strongest=old.strongest or old.modes
            )
        seen = msgspec.structs.replace(seen, strongest=lost(seen, accepted))
        is_same = old is not None and (old.modes, old.filter_rules) == (
            seen.modes,
            seen.filter_rules,
        )
        return self._replace(
            probe=seen,
            checked_at=None,
            doubted_at=self.doubted_at if is_same and keeps_doubt else None,
            probe_failed_at=seen.at if is_same and was_suspected else None,
        )


def strength(modes: Iterable[str]) -> int:
    return max((_STRENGTH.get(mode, 0) for mode in modes), default=0)


def lost(
    probe: Observation, accepted: Collection[str] | None
) -> tuple[VisibleMode, ...]:
    """Return the stronger modes that the scheduler had before this probe.

    Storing a mode that is no stronger than the probe's accepts the loss.
    """
    now = strength(probe.modes)
    if accepted is not None and strength(accepted) <= now:
        return ()
    return probe.strongest if strength(probe.strongest) > now else ()


def read(found: Iterable[Aggregate], salvaging: bool = False) -> Record:
    """``salvaging`` leaves out what is damaged, so that it can be replaced."""
    if not (aggregate := stored.find(found)):
        return Record()
    fields = {}
    for field, key in zip(Record._fields, stored.RECORD_KEYS, strict=True):
        if (text := aggregate.metadata.get(key)) is None:
            continue
        try:
            fields[field] = (
                msgspec.json.decode(text, type=Observation)
                if field == 'probe'
                else msgspec.convert(text.strip(), Moment)
            )
        except msgspec.MsgspecError as error:
            if not salvaging:
                raise errors.TenancyError(
                    f'{key} on aggregate {aggregate.name} is damaged: '
                    f'{error}. To replace it, run: openstack tenancy probe'
                ) from error
    return Record(**fields)  # type: ignore[arg-type]


def edits(aggregate: Aggregate, new: Record) -> stored.Edits:
    """Return what makes an aggregate hold this record."""
    texts = (
        msgspec.json.encode(value).decode().strip('"') if value else None
        for value in new
    )
    return {
        key: text
        for key, text in zip(stored.RECORD_KEYS, texts, strict=True)
        if aggregate.metadata.get(key) != text
    }


def left_out_of(snapshot: Snapshot) -> Snapshot:
    if not (old := stored.find(snapshot.aggregates)):
        return snapshot
    return stored.put(snapshot, stored.edited(old, edits(old, Record())))

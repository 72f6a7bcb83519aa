"""The settings and the record of enforcement, as the cloud stores them.

They are the metadata of one hostless aggregate, so that every login and
cron job means the same:

=============================  ============================================
``osc_tenancy``                ``settings``
``osc_tenancy:version``        ``3``
``osc_tenancy:writers``        how many runs have written to the cloud
``osc_tenancy:probe``          the last full probe's result, as JSON
``osc_tenancy:<event>-at``     the time of a check: see ``record.Record``
``osc_tenancy:<setting>``      a setting's value
``osc_tenancy:<setting>:<x>``  one of a list's values; ``x`` is arbitrary
``osc_tenancy:no-<setting>``   ``true``: a list of the policy is empty
=============================  ============================================

Every later release must read this format. Versions 1 and 2 differ only in
lacking some of these keys. The first writer raises the version, so that an
older release refuses to run from then on.
"""

from collections.abc import Iterable
import hashlib
import shlex

import msgspec

from osc_tenancy import errors, flags
from osc_tenancy.core.state.aggregates import (
    MARKER_KEY,
    SETTINGS_MARKER,
    SETTINGS_NAME,
    has_settings,
    has_unmarked_settings,
    not_yet_created,
)
from osc_tenancy.core.state.snapshot import Aggregate, Snapshot
from osc_tenancy.flags import Values

VERSION = '3'
_READABLE = '1', '2', VERSION
#: Stands in for the aggregate in a plan, on a cloud that has none yet.
UNMADE = not_yet_created(SETTINGS_NAME)
#: Nova's limit on a metadata value.
LONGEST_VALUE = 255

_PREFIX = f'{MARKER_KEY}:'
_VERSION_KEY, _COUNTER_KEY = f'{_PREFIX}version', f'{_PREFIX}writers'
_BY_KEY = {f.stored_as: name for name, f in flags.STORED.items()} | {
    f'no-{name}': name for name, f in flags.POLICY.items() if f.repeatable
}
#: The key of each field of ``record.Record``.
RECORD_KEYS = tuple(
    _PREFIX + name
    for name in (
        'probe',
        'checked-at',
        'doubted-at',
        'check-failed-at',
        'check-refused-at',
        'probe-failed-at',
    )
)

#: Metadata to merge into the aggregate. None removes a key.
type Edits = dict[str, str | None]


def find(found: Iterable[Aggregate]) -> Aggregate | None:
    """Return the aggregate with the settings, if this release can read it."""
    candidates = list(filter(has_settings, found))
    if not candidates:
        return None
    carriers = [
        a for a in candidates if MARKER_KEY in a.metadata
    ] or candidates
    aggregate, *copies = carriers
    if copies:
        raise errors.TenancyError(
            f'Aggregates {" and ".join(a.name for a in carriers)} each claim '
            f'to hold the settings. Remove {MARKER_KEY}={SETTINGS_MARKER} '
            'from the copy.'
        )
    version = aggregate.metadata.get(_VERSION_KEY, VERSION).strip()
    if version not in _READABLE:
        raise errors.TenancyError(
            f'The settings on aggregate {aggregate.name} have version '
            f'{version!r}, and this release reads up to {VERSION}; upgrade '
            'osc-tenancy.'
        )
    return aggregate


def is_setting(key: str) -> bool:
    records = _VERSION_KEY, _COUNTER_KEY, *RECORD_KEYS
    return key.startswith(_PREFIX) and key not in records


def our_keys(aggregate: Aggregate) -> list[str]:
    return [k for k in aggregate.metadata if f'{k}:'.startswith(_PREFIX)]


def revision(aggregate: Aggregate | None) -> tuple[str, str | None] | None:
    """Return what every writer changes. A purge resets the counter."""
    if not aggregate:
        return None
    return aggregate.uuid, aggregate.metadata.get(_COUNTER_KEY)


def has_a_counter(found: Iterable[Aggregate]) -> bool:
    aggregate = find(found)
    return aggregate is not None and _COUNTER_KEY in aggregate.metadata


def values(found: Iterable[Aggregate]) -> Values:
    """Return the stored settings that are in force."""
    aggregate = find(found)
    if not aggregate:
        return {}
    lost = unmarked_policy(aggregate)
    return {k: v for k, v in _values_on(aggregate).items() if k not in lost}


def unmarked_policy(aggregate: Aggregate) -> Values:
    """Return the policy that is in doubt because the marker was removed."""
    if not has_unmarked_settings(aggregate):
        return {}
    return {
        name: texts
        for name, texts in _values_on(aggregate).items()
        if name in flags.POLICY and texts != flags.DEFAULTS[name]
    }


def was_typed_by_hand(aggregate: Aggregate, name: str, value: str) -> bool:
    """Tell that by its key, which for our own writes has a hash in it."""
    return aggregate.metadata.get(_key_for(name, value)) != value


def edits_to_set(aggregate: Aggregate | None, new: Values) -> Edits:
    """Replace these settings. With no values, only policy keeps a key."""
    edits: Edits = {
        key: None
        for key in (aggregate.metadata if aggregate else ())
        if is_setting(key) and setting_of(key) in new
    }
    for name, each in new.items():
        for value in each:
            if len(value) > LONGEST_VALUE:
                raise errors.TenancyError(
                    f'Nova cannot store a value of over {LONGEST_VALUE} '
                    f'characters, as --{name} {value[:20]}... is.'
                )
            edits[_key_for(name, value)] = value
        if not each and name in flags.POLICY:
            edits[f'{_PREFIX}no-{name}'] = 'true'
    return edits


def with_header(edits: Edits) -> Edits:
    return {MARKER_KEY: SETTINGS_MARKER, _VERSION_KEY: VERSION, **edits}


def edits_to_begin(aggregate: Aggregate) -> Edits:
    """Raise the counter, as each writer does before its first write."""
    count = aggregate.metadata.get(_COUNTER_KEY, '')
    raised = int(count) + 1 if count.isdecimal() else 1
    edits = with_header({_COUNTER_KEY: str(raised)})
    if unmarked_policy(aggregate):
        del edits[MARKER_KEY]  # Only a person may put that policy back.
    return edits


def edited(aggregate: Aggregate, edits: Edits) -> Aggregate:
    merged = aggregate.metadata | edits
    metadata = {k: v for k, v in merged.items() if v is not None}
    return msgspec.structs.replace(aggregate, metadata=metadata)


def put(snapshot: Snapshot, new: Aggregate) -> Snapshot:
    """Return a snapshot with this as its settings aggregate."""
    others = (
        each
        for each in snapshot.aggregates
        if not has_settings(each) and each.uuid != new.uuid
    )
    return msgspec.structs.replace(snapshot, aggregates=(*others, new))


def with_an_aggregate(snapshot: Snapshot) -> Snapshot:
    """Add the settings aggregate that taking a turn would make."""
    if find(snapshot.aggregates):
        return snapshot
    return put(snapshot, edited(UNMADE, with_header({})))


def setting_of(key: str) -> str:
    name = _name_in(key)
    return _BY_KEY.get(name, name)


def says_empty(key: str) -> bool:
    return _name_in(key) == f'no-{setting_of(key)}'


def _name_in(key: str) -> str:
    name, _, _suffix = key.removeprefix(_PREFIX).partition(':')
    return name.strip().lower().replace('_', '-')


def _key_for(name: str, value: str) -> str:
    flag = flags.STORED[name]
    key = _PREFIX + (flag.stored_as or name)
    if not flag.repeatable:
        return key
    # A key for each value, since a whole list would not fit in one.
    return f'{key}:{hashlib.sha256(value.encode()).hexdigest()[:12]}'


def _values_on(aggregate: Aggregate) -> Values:
    read: dict[str, set[str]] = {}
    for key, text in aggregate.metadata.items():
        if not is_setting(key):
            continue
        name = setting_of(key)
        if not (flag := flags.STORED.get(name)):
            raise _damaged(aggregate, key, f'{name!r} is not a setting')
        parts = [] if says_empty(key) else _split(text, flag.takes)
        if _key_for(name, text) == key and flag.repeatable:
            parts = [text]
        read.setdefault(name, set()).update(parts)
        try:
            for part in parts:
                flag.takes.parse(part)
        except ValueError as error:
            raise _damaged(aggregate, key, str(error)) from error
        if not flag.repeatable and len(read[name]) > 1:
            raise _damaged(aggregate, key, f'{name} takes only one value')
    return {name: tuple(sorted(each)) for name, each in read.items()}


def _split(text: str, takes: flags.Type) -> list[str]:
    """Read a value as a person might have typed it into the aggregate."""
    if takes.names == 'owner':
        return [text]  # Free text may have commas and spaces of its own.
    parts = [part.strip() for part in text.split(',')]
    return [part.lower() for part in parts] if takes.choices else parts


def _damaged(
    aggregate: Aggregate, key: str, cause: str
) -> errors.TenancyError:
    return errors.TenancyError(
        f'Cannot use {key}={aggregate.metadata[key]!r} on aggregate '
        f'{aggregate.name}: {cause}. To remove it, run: openstack aggregate '
        f'unset --property {shlex.quote(key)} {aggregate.id}'
    )

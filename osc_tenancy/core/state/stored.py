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
_BY_KEY = {f.stored_as: name for name, f in flags.STORED.items()}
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
    carriers = list(filter(has_settings, found))
    if not carriers:
        return None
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
    aggregate = find(found)
    if not aggregate:
        return {}
    read: dict[str, set[str]] = {}
    for key, text in aggregate.metadata.items():
        if not is_setting(key):
            continue
        name = _setting_of(key)
        if not (flag := flags.STORED.get(name)):
            raise _damaged(aggregate, key, f'{name!r} is not a setting')
        parts = _split(text, flag.takes)
        read.setdefault(name, set()).update(parts)
        try:
            for part in parts:
                flag.takes.parse(part)
        except ValueError as error:
            raise _damaged(aggregate, key, str(error)) from error
        if not flag.repeatable and len(read[name]) > 1:
            raise _damaged(aggregate, key, f'{name} takes only one value')
    return {name: tuple(sorted(each)) for name, each in read.items()}


def edits_to_set(aggregate: Aggregate | None, new: Values) -> Edits:
    """Replace these settings. One with no values is removed."""
    edits: Edits = {
        key: None
        for key in (aggregate.metadata if aggregate else ())
        if is_setting(key) and _setting_of(key) in new
    }
    for name, each in new.items():
        for value in each:
            if len(value) > LONGEST_VALUE:
                raise errors.TenancyError(
                    f'Nova cannot store a value of over {LONGEST_VALUE} '
                    f'characters, as --{name} {value[:20]}... is.'
                )
            # A key for each value, since a whole list would not fit in one.
            suffix = hashlib.sha256(value.encode()).hexdigest()[:12]
            flag = flags.STORED[name]
            key = _PREFIX + (flag.stored_as or name)
            edits[f'{key}:{suffix}' if flag.repeatable else key] = value
    return edits


def with_header(edits: Edits) -> Edits:
    return {MARKER_KEY: SETTINGS_MARKER, _VERSION_KEY: VERSION, **edits}


def edits_to_begin(aggregate: Aggregate) -> Edits:
    """Raise the counter, as each writer does before its first write."""
    count = aggregate.metadata.get(_COUNTER_KEY, '')
    raised = int(count) + 1 if count.isdecimal() else 1
    return with_header({_COUNTER_KEY: str(raised)})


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


def _setting_of(key: str) -> str:
    name, _, _suffix = key.removeprefix(_PREFIX).partition(':')
    name = name.strip().lower().replace('_', '-')
    return _BY_KEY.get(name, name)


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

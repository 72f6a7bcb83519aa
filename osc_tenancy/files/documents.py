"""Snapshots and plans as versioned JSON."""

from collections.abc import Iterator
import contextlib
import os
import pathlib
import re
import tempfile
from typing import TypeVar

import msgspec

from osc_tenancy import errors
from osc_tenancy.core.audit import Audit
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.selection import Selection
from osc_tenancy.core.state.settings import Settings
from osc_tenancy.core.state.snapshot import Snapshot

T = TypeVar('T')

VERSION = 1
LARGEST_FILE = 512 << 20
_FORMAT_PREFIX = 'osc-tenancy '


class Header(msgspec.Struct, frozen=True):
    format: str
    version: int


class SnapshotFile(Header, frozen=True):
    snapshot: Snapshot


class PlanFile(Header, frozen=True):
    cloud: str
    made_at: str
    settings: Settings
    selection: Selection
    changes: list[Change]


def header(kind: str) -> tuple[str, int]:
    return _FORMAT_PREFIX + kind, VERSION


def save_snapshot(path: str, snapshot: Snapshot) -> None:
    _save(path, SnapshotFile(*header('snapshot'), snapshot))


def load_snapshot(path: str) -> Snapshot:
    return decode(
        path, read(path, 'snapshot'), 'snapshot', SnapshotFile
    ).snapshot


def save_plan(path: str, audit: Audit, plan: list[Change]) -> None:
    snapshot = audit.snapshot
    _save(
        path,
        PlanFile(
            *header('plan'),
            snapshot.cloud,
            snapshot.taken_at,
            audit.settings,
            audit.selection,
            plan,
        ),
    )


def load_plan(path: str) -> PlanFile:
    return decode(path, read(path, 'plan'), 'plan', PlanFile)


def read(path: str, kind: str) -> str:
    try:
        with open(path, 'rb') as file:
            too_large = os.fstat(file.fileno()).st_size > LARGEST_FILE
            # A pipe has no size, so the read is bounded too.
            data = b'' if too_large else file.read(LARGEST_FILE + 1)
        if too_large or len(data) > LARGEST_FILE:
            raise refusal(path, kind, f'it is over {LARGEST_FILE >> 20} MiB')
        return data.decode('utf-8-sig')
    except OSError as error:
        raise refusal(path, kind, error.strerror) from error
    except UnicodeDecodeError as error:
        raise refusal(path, kind, 'it is not UTF-8 text') from error


def decode(path: str, text: str, kind: str, shape: type[T]) -> T:
    """Decode a document, after making sure of its kind and version."""
    if not text.strip():
        raise refusal(path, kind, 'it is empty')
    try:
        found = msgspec.json.decode(text, type=Header)
    except msgspec.ValidationError as error:
        raise refusal(path, kind, 'osc-tenancy did not write it') from error
    except (msgspec.DecodeError, RecursionError) as error:
        raise refusal(path, kind, _not_json(text, error)) from error
    if found.format != _FORMAT_PREFIX + kind:
        raise refusal(path, kind, f'its format is {found.format!r}')
    if found.version != VERSION:
        raise refusal(
            path,
            kind,
            f'its format version is {found.version}, and this release reads '
            f'{VERSION}; upgrade osc-tenancy',
        )
    try:
        return msgspec.json.decode(text, type=shape)
    except msgspec.ValidationError as error:
        raise refusal(path, kind, f'it is damaged: {error}') from error


def refusal(path: str, kind: str, cause: str | None) -> errors.TenancyError:
    return errors.TenancyError(f'Cannot use {path} as a {kind}: {cause}.')


def _not_json(text: str, error: Exception) -> str:
    if text.startswith(
        f'{{"format":"{_FORMAT_PREFIX}journal"'
    ) and 'trailing' in str(error):
        return f"its format is '{_FORMAT_PREFIX}journal'"
    if 'truncated' in str(error):
        return 'it is cut short'
    return f'it is not JSON ({error})'


def _save(path: str, document: Header) -> None:
    """Replace a file whole or not at all, readable by its owner alone."""
    encoded = msgspec.json.encode(document, order='deterministic')
    with (
        replacing(path) as target,
        tempfile.TemporaryDirectory(dir=target.parent) as folder,
    ):
        draft = pathlib.Path(folder, 'draft')
        draft.touch(mode=0o600)
        with draft.open('wb') as file:
            file.write(msgspec.json.format(encoded, indent=1) + b'\n')
            file.flush()
            os.fsync(file.fileno())
        _spare_other_kinds(target, document.format)
        draft.replace(target)


@contextlib.contextmanager
def replacing(path: str) -> Iterator[pathlib.Path]:
    """Yield a path to rename a new file onto: never a device or a link."""
    target = pathlib.Path(path).expanduser().resolve()
    try:
        if target.exists() and not target.is_file():
            raise OSError(0, 'it is not a regular file')
        yield target
    except OSError as error:
        raise errors.TenancyError(
            f'Cannot write {path}: {error.strerror}.'
        ) from error


def _spare_other_kinds(target: pathlib.Path, new_format: str) -> None:
    with contextlib.suppress(FileNotFoundError), target.open('rb') as file:
        old = re.match(rb'{\s*"format": ?"(osc-tenancy \w+)"', file.read(64))
        if old and old[1].decode() != new_format:
            raise OSError(0, f'it holds an {old[1].decode()}')

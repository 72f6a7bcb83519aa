"""The journal: a line of JSON on disk before each write to the cloud."""

from collections.abc import Iterator
import contextlib
import datetime
import enum
import errno
import os
import pathlib
import threading

import msgspec
import platformdirs

from osc_tenancy import errors
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.state import layers
from osc_tenancy.core.state.entitlement import Rules
from osc_tenancy.core.state.settings import Settings
from osc_tenancy.core.state.snapshot import Snapshot, User, Value
from osc_tenancy.core.undo import Record
from osc_tenancy.files import documents, format_1
from osc_tenancy.files.changes import StoredChange

KEPT_JOURNALS = 100


class State(enum.StrEnum):
    RUNNING = 'running'
    ENDED = 'ended'
    #: It ended, and none of its writes is known to have taken effect.
    FAILED = 'failed'

    @property
    def field(self) -> bytes:
        """Pad each to one length, so that it can be replaced in place."""
        return f'"state":"{self}"'.ljust(len('"state":"running"')).encode()


class _Opening(documents.Header, frozen=True):
    state: State
    cloud: str
    started_at: str
    request_id: str


class _Opening1(_Opening, frozen=True):
    rules: Rules


class _Opening2(_Opening, frozen=True):
    user: User
    settings: Settings


class _Entry[T](Value, frozen=True):
    # The part of the cloud that the run's plan names or affects.
    before: Snapshot | None = None
    # About to be sent: they may or may not have taken effect.
    writing: tuple[T, ...] = ()
    # The UUID that Nova gave to an aggregate, by its planned one.
    created: dict[str, str] = msgspec.field(default_factory=dict)
    # Turned down, and not there when read back: they took no effect.
    refused: tuple[T, ...] = ()
    end: bool = False


class Journal:
    def __init__(
        self,
        path: str | None,
        before: Snapshot,
        settings: Settings,
        user: User,
        request_id: str,
    ) -> None:
        now = datetime.datetime.now(datetime.UTC)
        self._lock = threading.Lock()
        self._size = 0
        self._cloud, self._is_pruned = before.cloud, not path
        self._opening = msgspec.json.encode(
            _Opening2(
                *documents.header('journal'),
                State.RUNNING,
                before.cloud,
                now.isoformat(timespec='seconds'),
                request_id,
                user,
                # Only the scheduler and the policy decide a verdict.
                layers.applied(
                    Settings(scheduler=settings.scheduler),
                    layers.policy_of(settings),
                ),
            )
        )
        self.path = pathlib.Path(
            path or require_default_folder() / f'{now:%Y%m%dT%H%M%S.%f}Z.jsonl'
        )
        try:
            # An existing journal may be the only way back, so it is never
            # overwritten.
            self._file = os.open(
                self.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600
            )
        except OSError as error:
            raise self._failure(error) from error
        try:
            self._append_line(self._opening)
            self._append(_Entry(before=before))
        except errors.JournalError:
            os.close(self._file)
            self.path.unlink()
            raise

    def writing(self, batch: list[Change]) -> None:
        self._append(_Entry(writing=tuple(map(StoredChange.of, batch))))

    def created(self, planned: str, uuid: str) -> None:
        # Without this line, undo finds the aggregate by its marker or name.
        with contextlib.suppress(errors.JournalError):
            self._append(_Entry(created={planned: uuid}))

    def refused(self, batch: list[Change]) -> None:
        # Without this line, undo sees in the cloud that they took no effect.
        with contextlib.suppress(errors.JournalError):
            self._append(_Entry(refused=tuple(map(StoredChange.of, batch))))

    def close(self, took_effect: bool, succeeded: bool) -> None:
        """Mark the end, so that a cut copy can be told from a killed run."""
        state = State.ENDED if took_effect else State.FAILED
        with contextlib.suppress(errors.JournalError, OSError):
            self._append(_Entry(end=True))
            position = self._opening.index(State.RUNNING.field)
            os.pwrite(self._file, state.field, position)
        os.close(self._file)
        if self._is_pruned:
            with contextlib.suppress(OSError):
                _prune(self.path.parent, self._cloud, succeeded)

    def _append(self, entry: _Entry[StoredChange]) -> None:
        self._append_line(msgspec.json.encode(entry))

    def _append_line(self, line: bytes) -> None:
        try:
            with self._lock:
                self._write_whole(line + b'\n')
            os.fsync(self._file)
        except OSError as error:
            raise self._failure(error) from error

    def _write_whole(self, data: bytes) -> None:
        done = 0
        try:
            while done < len(data):
                done += os.pwrite(self._file, data[done:], self._size + done)
        except OSError:
            os.ftruncate(self._file, self._size)
            raise
        self._size += done

    def _failure(self, error: OSError) -> errors.JournalError:
        return errors.JournalError(
            f'Cannot write the journal {self.path}: {error.strerror}.'
        )


def default_folder() -> pathlib.Path:
    return platformdirs.user_state_path('osc-tenancy') / 'journals'


def require_default_folder() -> pathlib.Path:
    folder = default_folder()
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    except OSError as error:
        raise errors.JournalError(
            f'Cannot keep journals in {folder}: {error.strerror}. Set '
            'XDG_STATE_HOME to a directory that this user can write to.'
        ) from error
    return folder


def load(path: str) -> Record:
    first, *lines = documents.read(path, 'journal').strip().split('\n')
    shapes: dict[int, type[_Opening1 | _Opening2]] = {
        1: _Opening1,
        2: _Opening2,
        3: _Opening2,
    }
    opening = documents.decode(path, first, 'journal', shapes)
    if isinstance(opening, _Opening1):
        old = _entries(path, opening, lines, _Entry[format_1.OldChange])
        written = [change.upgraded() for change in _written(old)]
        settings, before = format_1.settings_of(opening.rules, written), None
    else:
        entries = _entries(path, opening, lines, _Entry[StoredChange])
        created = {k: v for entry in entries for k, v in entry.created.items()}
        written = [
            c.moved_to(created[c.target]) if c.target in created else c
            for c in map(StoredChange.loaded, _written(entries))
        ]
        settings = opening.settings
        before = next((e.before for e in entries if e.before), None)
    return Record(opening.cloud, opening.started_at, settings, written, before)


def _entries[T](
    path: str, opening: _Opening, lines: list[str], shape: type[_Entry[T]]
) -> list[_Entry[T]]:
    decoder, entries = msgspec.json.Decoder(shape), []
    for number, line in enumerate(lines, 2):
        try:
            entries.append(decoder.decode(line.strip() or '{}'))
        except (msgspec.DecodeError, RecursionError) as error:
            cause = f'line {number} is damaged: {error}'
            if 'truncated' in str(error):
                cause = (
                    f'it is cut short in line {number}. If the machine '
                    'crashed during the run, that write was never sent: '
                    'delete the line'
                )
            raise documents.refusal(path, 'journal', cause) from error
    if opening.state is not State.RUNNING and not any(e.end for e in entries):
        raise documents.refusal(
            path, 'journal', 'it is cut short: its last lines are missing'
        )
    return entries


def _written[T](entries: list[_Entry[T]]) -> list[T]:
    refused = {change for entry in entries for change in entry.refused}
    return [c for entry in entries for c in entry.writing if c not in refused]


def _prune(folder: pathlib.Path, cloud: str, succeeded: bool) -> None:
    """Keep this cloud's newest journals, and count failed runs apart.

    A write that fails on each run from cron would otherwise push out the
    journals that someone may need, within hours.
    """
    failed: list[pathlib.Path] = []
    real: list[pathlib.Path] = []
    for path, state in _journals_of(folder, cloud):
        (failed if state is State.FAILED else real).append(path)
    for paths in (failed, real) if succeeded else (failed,):
        for path in sorted(paths)[:-KEPT_JOURNALS]:
            path.unlink(missing_ok=True)


def _journals_of(
    folder: pathlib.Path, cloud: str
) -> Iterator[tuple[pathlib.Path, State]]:
    for path in folder.glob('*Z.jsonl'):
        with contextlib.suppress(OSError, msgspec.DecodeError):
            with path.open('rb') as file:
                opening = msgspec.json.decode(file.readline(), type=_Opening)
            if opening.cloud == cloud:
                yield path, opening.state

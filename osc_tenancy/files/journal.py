"""The journal: a line of JSON on disk before each write to the cloud."""

from collections.abc import Iterator
import contextlib
import datetime
import enum
import os
import pathlib
import stat
import threading
from typing import BinaryIO, NamedTuple
import zlib

import msgspec

from osc_tenancy import errors
from osc_tenancy.core import history
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.state import layers
from osc_tenancy.core.state.entitlement import Rules
from osc_tenancy.core.state.settings import Settings
from osc_tenancy.core.state.snapshot import Moment, Snapshot, User, Value
from osc_tenancy.core.undo import Record
from osc_tenancy.files import documents, format_1, journal_folder
from osc_tenancy.files.changes import StoredChange

LARGEST = documents.LARGEST_MIB << 20


class State(enum.StrEnum):
    RUNNING = 'running'
    ENDED = 'ended'
    #: It ended, and none of its writes is known to have taken effect.
    FAILED = 'failed'

    @property
    def field(self) -> bytes:
        """Pad each to one length, so that it can be replaced in place."""
        return f'"state":"{self}"'.ljust(len('"state":"running"')).encode()


class Intent(Value, frozen=True):
    """Who ran what, and why. Journals before version 3 do not say."""

    command: str | None = None
    #: The local user and machine, since people often share one login.
    origin: str | None = None
    reason: str | None = None


class Place(NamedTuple):
    """Where the operator wants the journal. By default, neither is given."""

    file: str | None = None
    folder: str | None = None


class _Opening(documents.Header, frozen=True):
    state: State
    cloud: str
    started_at: Moment
    request_id: str


class Opening1(_Opening, frozen=True):
    rules: Rules


class Opening2(_Opening, frozen=True):
    user: User
    settings: Settings
    intent: Intent = Intent()


_OPENINGS: dict[int, type[Opening1 | Opening2]] = {
    1: Opening1,
    2: Opening2,
    3: Opening2,
}


class Entry[T](Value, frozen=True):
    # The part of the cloud that the run's plan names or affects.
    before: Snapshot | None = None
    # About to be sent: they may or may not have taken effect.
    writing: tuple[T, ...] = ()
    # The UUID that Nova gave to an aggregate, by its planned one.
    created: dict[str, str] = msgspec.field(default_factory=dict)
    # Turned down, and not there when read back: they took no effect.
    refused: tuple[T, ...] = ()
    # From version 3, the last line but one. None if the run was not read back.
    account: history.Account | None = None
    end: bool = False
    # From version 3, these come with the end. The checksum is the CRC-32 of
    # the lines between the first and the last.
    succeeded: bool | None = None
    checksum: int | None = None


class Journal:
    def __init__(
        self,
        place: Place,
        before: Snapshot,
        settings: Settings,
        user: User,
        request_id: str,
        intent: Intent,
    ) -> None:
        now = datetime.datetime.now(datetime.UTC)
        self._lock = threading.Lock()
        self._size = self._checksum = 0
        self._cloud, self._is_pruned = before.cloud, not place.file
        self._opening = msgspec.json.encode(
            Opening2(
                *documents.header('journal'),
                State.RUNNING,
                before.cloud,
                now.replace(microsecond=0),
                request_id,
                user,
                # Only the scheduler and the policy decide a verdict.
                layers.applied(
                    Settings(scheduler=settings.scheduler),
                    layers.policy_of(settings),
                ),
                intent,
            )
        )
        self.path = pathlib.Path(
            place.file
            or journal_folder.require(place.folder)
            / journal_folder.name_at(now)
        )
        try:
            is_shared = journal_folder.is_shared(self.path.parent)
            # An existing journal may be the only way back, so it is never
            # overwritten.
            self._file = os.open(
                self.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600
            )
        except OSError as error:
            raise self._failure(error) from error
        if is_shared:
            # Not every file system has modes, and undo needs only the file.
            with contextlib.suppress(OSError):
                os.fchmod(self._file, 0o640)
        try:
            self._append_line(self._opening)
            self._append(Entry(before=before))
        except errors.JournalError:
            os.close(self._file)
            self.path.unlink()
            raise

    def writing(self, batch: list[Change]) -> None:
        self._append(Entry(writing=tuple(map(StoredChange.of, batch))))

    def created(self, planned: str, uuid: str) -> None:
        # Without this line, undo finds the aggregate by its marker or name.
        with contextlib.suppress(errors.JournalError):
            self._append(Entry(created={planned: uuid}))

    def refused(self, batch: list[Change]) -> None:
        # Without this line, undo sees in the cloud that they took no effect.
        with contextlib.suppress(errors.JournalError):
            self._append(Entry(refused=tuple(map(StoredChange.of, batch))))

    def close(
        self,
        took_effect: bool,
        succeeded: bool,
        account: history.Account | None = None,
    ) -> None:
        """Mark the end, so that a cut copy can be told from a killed run."""
        state = State.ENDED if took_effect else State.FAILED
        with contextlib.suppress(errors.JournalError, OSError):
            self._append(Entry(account=account))
            self._append(
                Entry(end=True, succeeded=succeeded, checksum=self._checksum)
            )
            position = self._opening.index(State.RUNNING.field)
            os.pwrite(self._file, state.field, position)
        os.close(self._file)
        if self._is_pruned:
            with contextlib.suppress(OSError):
                self._prune(state, succeeded)

    def _prune(self, state: State, succeeded: bool) -> None:
        folder = self.path.parent
        if succeeded:
            now = datetime.datetime.now(datetime.UTC)
            journal_folder.prune_by_age(folder, now)
        if state is State.FAILED:
            journal_folder.prune_failures(folder, self._failed_here)

    def _failed_here(self, path: pathlib.Path) -> bool:
        try:
            opening = opening_of(path)
        except errors.TenancyError:
            return False
        return (opening.cloud, opening.state) == (self._cloud, State.FAILED)

    def _append(self, entry: Entry[StoredChange]) -> None:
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
        # The first line is left out, since its state is replaced at the end.
        if self._size:
            self._checksum = zlib.crc32(data, self._checksum)
        self._size += done

    def _failure(self, error: OSError) -> errors.JournalError:
        return errors.JournalError(
            f'Cannot write the journal {self.path}: {error.strerror}.'
        )


def load(path: str) -> Record:
    first, *lines = documents.read(path, 'journal').strip().split('\n')
    opening = documents.decode(path, first, 'journal', _OPENINGS)
    if isinstance(opening, Opening1):
        old = _entries(path, opening, lines, Entry[format_1.OldChange])
        written = [change.upgraded() for change in _written(old)]
        settings, before = format_1.settings_of(opening.rules, written), None
    else:
        entries = _entries(path, opening, lines, Entry[StoredChange])
        created = {k: v for entry in entries for k, v in entry.created.items()}
        written = [
            c.moved_to(created[c.target]) if c.target in created else c
            for c in map(StoredChange.loaded, _written(entries))
        ]
        settings = opening.settings
        before = next((e.before for e in entries if e.before), None)
    started_at = opening.started_at.isoformat()
    return Record(opening.cloud, started_at, settings, written, before)


def _entries[T](
    path: str, opening: _Opening, lines: list[str], shape: type[Entry[T]]
) -> list[Entry[T]]:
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


def _written[T](entries: list[Entry[T]]) -> list[T]:
    refused = {change for entry in entries for change in entry.refused}
    return [c for entry in entries for c in entry.writing if c not in refused]


@contextlib.contextmanager
def opened(path: pathlib.Path) -> Iterator[BinaryIO]:
    try:
        # A pipe in the directory would never end.
        if not stat.S_ISREG(path.stat().st_mode):
            raise OSError(0, 'it is not a regular file')
        with path.open('rb') as file:
            yield file
    except OSError as error:
        raise documents.refusal(
            str(path), 'journal', error.strerror
        ) from error


def opening_of(path: pathlib.Path) -> Opening1 | Opening2:
    with opened(path) as file:
        line = file.readline(LARGEST).decode('utf-8-sig', 'replace')
    return documents.decode(str(path), line, 'journal', _OPENINGS)

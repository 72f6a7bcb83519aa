"""The journal: a line of JSON on disk before each write to the cloud."""

import contextlib
import datetime
import os
import pathlib
import threading

import msgspec
import platformdirs

from osc_tenancy import errors
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.undo import Record
from osc_tenancy.core.state.entitlement import Rules
from osc_tenancy.core.state.snapshot import Value
from osc_tenancy.files import documents

KEPT_JOURNALS = 100

# The same length, so that one can replace the other in place.
_RUNNING, _ENDED = b'"state":"running"', b'"state":"ended"  '


class _Opening(documents.Header, frozen=True):
    state: str
    cloud: str
    started_at: str
    request_id: str
    rules: Rules


class _Entry(Value, frozen=True):
    # About to be sent: they may or may not have taken effect.
    writing: tuple[Change, ...] = ()
    # Sent and turned down: they did not.
    refused: tuple[Change, ...] = ()
    end: bool = False


class Journal:
    def __init__(
        self,
        path: str | None,
        cloud: str,
        request_id: str,
        rules: Rules,
    ) -> None:
        now = datetime.datetime.now(datetime.UTC)
        self._lock = threading.Lock()
        self._size = 0
        self._opening = msgspec.json.encode(
            _Opening(
                *documents.header('journal'),
                'running',
                cloud,
                now.isoformat(timespec='seconds'),
                request_id,
                rules,
            )
        )
        folder = platformdirs.user_state_path('osc-tenancy') / 'journals'
        self.path = pathlib.Path(
            path or folder / f'{now:%Y%m%dT%H%M%S.%f}Z.jsonl'
        )
        try:
            if not path:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Never over another journal: it may be the only way back.
            self._file = os.open(
                self.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600
            )
        except OSError as error:
            raise self._failure(error) from error
        try:
            self._append(self._opening)
        except errors.JournalError:
            os.close(self._file)
            self.path.unlink()
            raise
        if not path:
            for old in sorted(folder.glob('*Z.jsonl'))[:-KEPT_JOURNALS]:
                old.unlink(missing_ok=True)

    def writing(self, batch: list[Change]) -> None:
        self._append(msgspec.json.encode(_Entry(writing=tuple(batch))))

    def refused(self, batch: list[Change]) -> None:
        # Undo looks at the cloud too, so it can do without this line.
        with contextlib.suppress(errors.JournalError):
            self._append(msgspec.json.encode(_Entry(refused=tuple(batch))))

    def close(self) -> None:
        """Mark the end, so that a cut copy can be told from a killed run."""
        with contextlib.suppress(errors.JournalError, OSError):
            self._append(msgspec.json.encode(_Entry(end=True)))
            os.pwrite(self._file, _ENDED, self._opening.index(_RUNNING))
        os.close(self._file)

    def _append(self, line: bytes) -> None:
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


def load(path: str) -> Record:
    text = documents.read(path, 'journal').strip()
    first, *lines = text.split('\n')
    # Our other files spread their first value over many lines.
    opening = documents.decode(
        path, text if first.strip() == '{' else first, 'journal', _Opening
    )
    written: list[Change] = []
    refused: set[Change] = set()
    ended = False
    for number, line in enumerate(lines, 2):
        try:
            entry = msgspec.json.decode(line.strip() or '{}', type=_Entry)
        except (msgspec.DecodeError, RecursionError) as error:
            cause = f'line {number} is damaged: {error}'
            if 'truncated' in str(error):
                cause = (
                    f'it is cut short in line {number}. If the machine '
                    'crashed during the run, '
                    'that write was never sent: delete the line'
                )
            raise documents.refusal(path, 'journal', cause) from error
        written += entry.writing
        refused.update(entry.refused)
        ended |= entry.end
    if opening.state == 'ended' and not ended:
        raise documents.refusal(
            path, 'journal', 'it is cut short: its last lines are missing'
        )
    return Record(
        opening.cloud, opening.rules, [c for c in written if c not in refused]
    )

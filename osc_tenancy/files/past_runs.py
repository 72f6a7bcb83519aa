"""Reading journals for ``tenancy history``."""

from collections.abc import Callable, Iterable, Iterator
import contextlib
import datetime
import enum
import os
import pathlib
from typing import NamedTuple
import zlib

import msgspec

from osc_tenancy import errors
from osc_tenancy.core import history
from osc_tenancy.core.state.snapshot import User
from osc_tenancy.files import documents, journal
from osc_tenancy.files.changes import StoredChange
from osc_tenancy.files.journal import Intent

_DECODER = msgspec.json.Decoder(journal.Entry[StoredChange])


class Result(enum.StrEnum):
    """What history says became of a run."""

    APPLIED = 'applied'
    #: Some changes failed, and its account has only the others.
    PARTIAL = 'partial'
    FAILED = 'failed'
    #: It was not read back, so its account has all that it may have written.
    UNCONFIRMED = 'unconfirmed'


class Past(NamedTuple):
    """A run, as history tells it."""

    path: pathlib.Path
    cloud: str
    started_at: datetime.datetime
    request_id: str
    user: User | None
    intent: Intent
    result: Result
    account: history.Account


class _Ending(NamedTuple):
    account: history.Account | None
    succeeded: bool | None


def recall(
    path: pathlib.Path, is_wanted: Callable[[datetime.datetime], bool]
) -> Past | None:
    """Read a journal for history, if it started at a time that is wanted."""
    opening = journal.opening_of(path)
    if not is_wanted(opening.started_at):
        return None
    end = _ending(path, _content(path))
    if end and end.account:
        account = end.account
        result = Result.PARTIAL if account.changes else Result.FAILED
        if end.succeeded:
            result = Result.APPLIED
    else:
        account = _worked_out(path)
        # Earlier releases kept no account, even of a run that went well.
        is_done = opening.state is journal.State.ENDED and not end
        result = Result.APPLIED if is_done else Result.UNCONFIRMED
    user, intent = None, Intent()
    if isinstance(opening, journal.Opening2):
        user, intent = opening.user, opening.intent
    return Past(
        path,
        opening.cloud,
        opening.started_at,
        opening.request_id,
        user,
        intent,
        result,
        account,
    )


def accounts_naming(
    paths: Iterable[pathlib.Path], names: list[str]
) -> Iterator[history.Account]:
    """Yield the accounts that may have one of these names or IDs in them."""
    wanted = [msgspec.json.encode(name) for name in names]
    for path in paths if names else ():
        # A journal that cannot be read is reported when its run is due.
        with contextlib.suppress(errors.TenancyError):
            content = _content(path)
            if any(each in content for each in wanted):
                end = _ending(path, content)
                yield (end and end.account) or _worked_out(path)


def _content(path: pathlib.Path) -> bytes:
    """Return nothing for a file that is too large, which ``load`` refuses."""
    with journal.opened(path) as file:
        is_too_large = os.fstat(file.fileno()).st_size > journal.LARGEST
        return b'' if is_too_large else file.read()


def _ending(path: pathlib.Path, content: bytes) -> _Ending | None:
    """Return what the last two lines say, if the journal has a checksum.

    That spares parsing the others, which is most of the cost of a large one.
    """
    start, stop = content.find(b'\n') + 1, content.rfind(b'\n', 0, -1) + 1
    try:
        end = _DECODER.decode(content[stop:])
    except ValueError, RecursionError:
        return None
    if end.checksum is None:
        return None
    if end.checksum != zlib.crc32(memoryview(content)[start:stop]):
        if b'\r\n' in content:  # It has been through Windows.
            return _ending(path, content.replace(b'\r', b''))
        journal.load(str(path))  # This names a line that cannot be parsed.
        raise _damaged(path, 'its lines do not match its checksum')
    last_but_one = content[content.rfind(b'\n', 0, stop - 1) + 1 : stop]
    try:
        return _Ending(_DECODER.decode(last_but_one).account, end.succeeded)
    except ValueError as error:
        raise _damaged(path, str(error)) from error


def _worked_out(path: pathlib.Path) -> history.Account:
    try:
        return history.of_record(journal.load(str(path)))
    except (LookupError, TypeError) as error:
        cause = f'its changes do not fit the cloud that it records ({error})'
        raise _damaged(path, cause) from error


def _damaged(path: pathlib.Path, how: str) -> errors.TenancyError:
    return documents.refusal(str(path), 'journal', f'it is damaged: {how}')

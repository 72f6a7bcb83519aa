"""The directory of journals: where it is, who reads it, and what it keeps."""

from collections.abc import Callable, Iterable
import contextlib
import datetime
import errno
import os
import pathlib
import re
import stat

import platformdirs

from osc_tenancy import errors
from osc_tenancy.files import text_files

KEPT_FOR = datetime.timedelta(days=400)
#: Of the runs that failed with no known effect, for each cloud.
KEPT_FAILURES = 100
_OUR_NAME = re.compile(r'\d{8}T\d{6}\.\d{6}Z\.jsonl')


def find(given: str | None) -> pathlib.Path:
    if given:
        return text_files.path_of(given)
    return platformdirs.user_state_path('osc-tenancy') / 'journals'


def require(given: str | None) -> pathlib.Path:
    folder = find(given)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK | os.X_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    except OSError as error:
        raise errors.JournalError(
            f'Cannot keep journals in {folder}: {error.strerror}. Set '
            f'{"--journal-dir" if given else "XDG_STATE_HOME"} to a directory '
            'that this user can write to.'
        ) from error
    return folder


def name_at(moment: datetime.datetime) -> str:
    return f'{moment:%Y%m%dT%H%M%S.%f}Z.jsonl'


def is_shared(folder: pathlib.Path) -> bool:
    """A setgid directory gives its files to its group, who may read them."""
    return bool(folder.stat().st_mode & stat.S_ISGID)


def journals_in(folder: pathlib.Path) -> list[pathlib.Path]:
    """Raise ``OSError`` if it cannot be listed, which a glob would hide."""
    names = sorted(os.listdir(folder))
    return [folder / name for name in names if name.endswith('.jsonl')]


def dated(folder: pathlib.Path) -> list[pathlib.Path]:
    """Return the journals that are named after their time, oldest first."""
    return [p for p in journals_in(folder) if _OUR_NAME.fullmatch(p.name)]


def prune_by_age(folder: pathlib.Path, now: datetime.datetime) -> None:
    # By name, since a copy or a restore changes a file's own times.
    oldest = name_at(now - KEPT_FOR)
    _delete(path for path in dated(folder) if path.name < oldest)


def prune_failures(
    folder: pathlib.Path, is_a_failure: Callable[[pathlib.Path], bool]
) -> None:
    """A write that fails on each run from cron would fill the directory."""
    failures = list(filter(is_a_failure, dated(folder)))
    _delete(failures[:-KEPT_FAILURES])


def _delete(paths: Iterable[pathlib.Path]) -> None:
    for path in paths:
        # In a sticky directory, only its own user can delete a journal.
        with contextlib.suppress(OSError):
            path.unlink()

"""Finding and reading the text of Nova's config files."""

import os
import pathlib

from osc_tenancy import errors

_LARGEST_MIB = 16


def in_directory(folder: pathlib.Path, suffix: str) -> list[pathlib.Path]:
    """Return the files that Nova takes from a directory, in its order."""
    try:
        # Unlike the glob in Nova, this raises an error if it may not list.
        # Nova runs as another user, and may well see files there.
        names = sorted(os.listdir(folder))
        found = [
            folder / name
            for name in names
            if name.endswith(suffix) and not name.startswith('.')
        ]
        for path in found:
            if path.is_fifo():
                raise unreadable(path, 'it is a pipe, which may never end')
    except OSError as error:
        raise unreadable(folder, error.strerror) from error
    return found


def read(path: pathlib.Path) -> str:
    """Return the text of a file or a pipe. A huge one is the wrong one."""
    limit = _LARGEST_MIB * 1024 * 1024
    try:
        with path.open('rb') as file:
            content = file.read(limit + 1)
        if len(content) > limit:
            raise unreadable(path, f'it is over {_LARGEST_MIB} MiB')
        return content.decode()
    except OSError as error:
        raise unreadable(path, error.strerror) from error
    except UnicodeDecodeError:
        raise unreadable(path, 'it is not UTF-8 text') from None


def unreadable(path: pathlib.Path, cause: str | None) -> errors.TenancyError:
    return errors.TenancyError(f'Cannot read {path}: {cause}.')

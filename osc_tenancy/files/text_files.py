"""Finding and reading the files that an operator gives."""

import os
import pathlib

from osc_tenancy import errors

_LARGEST_CONFIG_MIB = 16


class Unreadable(errors.TenancyError):
    def __init__(self, path: pathlib.Path, cause: str | None) -> None:
        super().__init__(f'Cannot read {path}: {cause}.')
        self.cause = cause


def path_of(text: str) -> pathlib.Path:
    """Expand a leading ``~``, as no shell has done in clouds.yaml."""
    # Path.expanduser would raise for a user that does not exist.
    return pathlib.Path(os.path.expanduser(text))


def read(path: pathlib.Path, largest_mib: int = _LARGEST_CONFIG_MIB) -> str:
    """Return the text of a file or a pipe, without any byte order mark."""
    limit = largest_mib << 20
    try:
        with path.open('rb') as file:
            too_large = os.fstat(file.fileno()).st_size > limit
            # A pipe has no size to check, so the read is bounded too.
            content = b'' if too_large else file.read(limit + 1)
        if too_large or len(content) > limit:
            raise Unreadable(path, f'it is over {largest_mib} MiB')
        return content.decode('utf-8-sig')
    except OSError as error:
        raise Unreadable(path, error.strerror) from error
    except UnicodeDecodeError:
        raise Unreadable(path, 'it is not UTF-8 text') from None


def in_directory(folder: pathlib.Path, suffix: str) -> list[pathlib.Path]:
    """Return the files that Nova takes from a directory, in its order."""
    try:
        # A glob would find nothing in a directory that we may not list, while
        # Nova, which runs as another user, may well find files there.
        found = [
            folder / name
            for name in sorted(os.listdir(folder))
            if name.endswith(suffix) and not name.startswith('.')
        ]
        for path in found:
            if path.is_fifo():
                raise Unreadable(path, 'it is a pipe, which may never end')
    except OSError as error:
        raise Unreadable(folder, error.strerror) from error
    return found

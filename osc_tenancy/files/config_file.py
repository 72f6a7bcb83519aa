"""The check that a path is fit to be parsed as one of Nova's config files."""

import pathlib

from osc_tenancy import errors

_LARGEST_MIB = 16


def checked_size(path: pathlib.Path) -> int:
    """Return a file's size, or refuse a file that could stall the parser.

    A pipe or a device may never end, and a huge file is surely the wrong one.
    """
    if not path.is_file():
        raise errors.TenancyError(f'{path} is not a readable file.')
    size = path.stat().st_size
    if size > _LARGEST_MIB * 1024 * 1024:
        raise errors.TenancyError(f'{path} is over {_LARGEST_MIB} MiB.')
    return size

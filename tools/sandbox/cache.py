"""Directories that are slow to make, kept from one sandbox to the next."""

from collections import abc
import fcntl
import pathlib
import shutil

import platformdirs


def directory(
    name: str, build: abc.Callable[[pathlib.Path], None]
) -> pathlib.Path:
    """Return the named directory, which ``build`` creates on first use."""
    root = platformdirs.user_cache_path(
        'osc-tenancy-sandbox', ensure_exists=True
    )
    path = root / name
    complete = path / '.complete'
    with (root / f'{name}.lock').open('w') as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            shutil.rmtree(path, ignore_errors=True)
            build(path)
            complete.touch()
    return path

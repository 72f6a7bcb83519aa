"""What our stored files have in common: versioned JSON, saved whole."""

from collections.abc import Iterator, Mapping
import contextlib
import os
import pathlib
import re
import tempfile

import msgspec

from osc_tenancy import errors
from osc_tenancy.files import text_files

VERSION = 3
LARGEST_MIB = 512
_FORMAT_PREFIX = 'osc-tenancy '
# Each kind of file starts with its format. So one kind can be told from
# another without parsing it, although a journal is not one JSON document.
_OPENING = re.compile(r'\s*{\s*"format": ?"(osc-tenancy \w+)"')


class Header(msgspec.Struct, frozen=True):
    format: str
    version: int


def header(kind: str) -> tuple[str, int]:
    return _FORMAT_PREFIX + kind, VERSION


def read(path: str, kind: str) -> str:
    try:
        text = text_files.read(text_files.path_of(path), LARGEST_MIB)
    except text_files.Unreadable as error:
        raise refusal(path, kind, error.cause) from error
    if not text.strip():
        raise refusal(path, kind, 'it is empty')
    if other := _other_format(text, _FORMAT_PREFIX + kind):
        raise refusal(path, kind, f'its format is {other!r}')
    return text


def decode[T](
    path: str, text: str, kind: str, shapes: Mapping[int, type[T]]
) -> T:
    """Decode a document into the shape that its version has."""
    try:
        found = msgspec.json.decode(text, type=Header)
    except msgspec.ValidationError as error:
        cause = f'osc-tenancy did not write it ({error})'
        raise refusal(path, kind, cause) from error
    except (msgspec.DecodeError, RecursionError) as error:
        cause = f'it is cut short, or is not JSON ({error})'
        raise refusal(path, kind, cause) from error
    if found.format != _FORMAT_PREFIX + kind:
        raise refusal(path, kind, f'its format is {found.format!r}')
    if found.version not in shapes:
        raise refusal(
            path,
            kind,
            f'its format version is {found.version}, and this release reads '
            f'up to {max(shapes)}; upgrade osc-tenancy',
        )
    try:
        return msgspec.json.decode(text, type=shapes[found.version])
    except msgspec.ValidationError as error:
        raise refusal(path, kind, f'it is damaged: {error}') from error


def refusal(path: str, kind: str, cause: str | None) -> errors.TenancyError:
    return errors.TenancyError(f'Cannot use {path} as a {kind}: {cause}.')


def save(path: str, document: Header) -> None:
    """Save a document, readable by its owner alone."""
    encoded = msgspec.json.encode(document, order='deterministic')
    with replacing(path) as target:
        # A mistyped path must not replace, say, a journal with a plan.
        with contextlib.suppress(FileNotFoundError), target.open('rb') as old:
            opening = old.read(64).decode(errors='replace')
            if other := _other_format(opening, document.format):
                raise OSError(0, f'it holds an {other}')
        text = msgspec.json.format(encoded, indent=1) + b'\n'
        write_whole(target, text, mode=0o600)


def write_whole(target: pathlib.Path, data: bytes, mode: int) -> None:
    """Replace a file whole or not at all."""
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        draft = pathlib.Path(folder, 'draft')
        with draft.open('wb') as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.chmod(mode)
        draft.replace(target)


@contextlib.contextmanager
def replacing(path: str) -> Iterator[pathlib.Path]:
    """Yield the real path of a file that is about to be replaced.

    A link is followed and a device is refused, since a rename would put the
    new file in their place. The block's ``OSError`` is reworded.
    """
    target = text_files.path_of(path).resolve()
    try:
        if target.exists() and not target.is_file():
            raise OSError(0, 'it is not a regular file')
        yield target
    except OSError as error:
        raise errors.TenancyError(
            f'Cannot write {path}: {error.strerror}.'
        ) from error


def _other_format(text: str, expected: str) -> str | None:
    """Return a file's format if it is one of ours, but not this one."""
    found = _OPENING.match(text)
    return found[1] if found and found[1] != expected else None

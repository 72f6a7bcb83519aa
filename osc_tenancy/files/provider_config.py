"""Reading the traits in nova-compute's provider.yaml files.

nova-compute adds these traits to a provider each time that it updates it. Only
the parts that say which traits go to which provider are checked.
"""

from collections.abc import Iterable
import pathlib
import re

import msgspec
from msgspec import UNSET, UnsetType
import yaml

from osc_tenancy import errors
from osc_tenancy.core.state.settings import StaticTraits
from osc_tenancy.files import text_files

_CUSTOM = re.compile(r'CUSTOM_[A-Z0-9_]{0,248}$')
_UUID = re.compile(r'[0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}$')


class _Identification(msgspec.Struct, forbid_unknown_fields=True):
    uuid: str | UnsetType = UNSET
    name: str | UnsetType = UNSET


class _Inventories(msgspec.Struct):
    additional: list[object] = []


class _Traits(msgspec.Struct):
    additional: list[str] = []


class _Provider(msgspec.Struct):
    identification: _Identification
    traits: _Traits = msgspec.field(default_factory=_Traits)
    inventories: _Inventories = msgspec.field(default_factory=_Inventories)


class _Meta(msgspec.Struct):
    schema_version: str | float


class _File(msgspec.Struct):
    meta: _Meta
    providers: list[_Provider] = []


def find(directory: str) -> list[pathlib.Path]:
    """Return the files that nova-compute reads from a directory."""
    return text_files.in_directory(text_files.path_of(directory), '.yaml')


def load(files: Iterable[pathlib.Path]) -> dict[str, StaticTraits]:
    """Return the traits by provider UUID, name or ``$COMPUTE_NODE``."""
    entries: dict[str, StaticTraits] = {}
    for path in files:
        for provider in _parse(path).providers:
            identity = _identity(path, provider.identification)
            traits = provider.traits.additional
            _require_custom(path, traits)
            if not (traits or provider.inventories.additional):
                # Nova ignores an entry that adds nothing, so the entry for
                # $COMPUTE_NODE still applies to this provider.
                continue
            if identity in entries:
                raise _refusal(
                    path, f'{identity} is also in {entries[identity].file}'
                )
            entries[identity] = StaticTraits(str(path), frozenset(traits))
    return entries


def _parse(path: pathlib.Path) -> _File:
    try:
        document = yaml.safe_load(text_files.read(path))
    except yaml.MarkedYAMLError as error:
        # PyYAML's message quotes the line, and the file may be the wrong one.
        mark = error.problem_mark
        where = f'line {mark.line + 1}' if mark else 'it'
        raise _refusal(path, f'{where} is not valid YAML') from None
    except yaml.YAMLError, ValueError, RecursionError:
        raise _refusal(path, 'it is not valid YAML') from None
    try:
        parsed = msgspec.convert(document, _File)
    except msgspec.ValidationError as error:
        raise _refusal(
            path, f'it does not fit the schema ({error})'
        ) from error
    # Only a new major version may give these keys another meaning.
    if not str(parsed.meta.schema_version).startswith('1.'):
        raise _refusal(path, 'schema_version must be 1.0 or a later 1.x')
    return parsed


def _identity(path: pathlib.Path, given: _Identification) -> str:
    match given.uuid, given.name:
        case UnsetType(), str(name):
            return name
        case str(uuid), UnsetType():
            if uuid == '$COMPUTE_NODE' or _UUID.match(uuid):
                return uuid
            raise _refusal(
                path, f'{uuid!r} is neither a UUID nor $COMPUTE_NODE'
            )
    raise _refusal(path, 'a provider needs a uuid or a name, and not both')


def _require_custom(path: pathlib.Path, traits: Iterable[str]) -> None:
    for trait in traits:
        if not _CUSTOM.match(trait):
            raise _refusal(
                path,
                f'the trait {trait!r} must start with CUSTOM_ and have at '
                'most 255 capitals, digits and underscores',
            )


def _refusal(path: pathlib.Path, cause: str) -> errors.TenancyError:
    return errors.TenancyError(f'nova-compute would refuse {path}: {cause}.')

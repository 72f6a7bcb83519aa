"""Reading the traits in nova-compute's provider.yaml files.

nova-compute adds these traits to a provider each time that it updates it. One
invalid file stops it from starting, so the parts that we do not use are
checked too.
"""

from collections.abc import Iterable
import os
import pathlib
import re
from typing import Annotated

import msgspec
from msgspec import UNSET, UnsetType
import yaml

from osc_tenancy import errors
from osc_tenancy.core.state.settings import StaticTraits
from osc_tenancy.files import config_file

_VERSION = re.compile(r'1\.(0|[1-9][0-9]*)$')
_CUSTOM = re.compile(r'CUSTOM_[A-Z0-9_]{0,248}$')
_UUID = re.compile(r'[0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}$')

_Name = Annotated[str, msgspec.Meta(min_length=1, max_length=200)]
# Nova checks with JSON Schema, for which 2.0 is an integer too.
_Whole = Annotated[float, msgspec.Meta(multiple_of=1)]


class _Identification(msgspec.Struct, forbid_unknown_fields=True):
    uuid: str | UnsetType = UNSET
    name: _Name | UnsetType = UNSET


class _Inventory(msgspec.Struct, forbid_unknown_fields=True):
    total: _Whole
    reserved: _Whole | UnsetType = UNSET
    min_unit: _Whole | UnsetType = UNSET
    max_unit: _Whole | UnsetType = UNSET
    step_size: _Whole | UnsetType = UNSET
    allocation_ratio: float | UnsetType = UNSET


class _Inventories(msgspec.Struct):
    additional: list[dict[str, _Inventory]] = []


class _Traits(msgspec.Struct):
    additional: list[str] = []


class _Provider(msgspec.Struct):
    identification: _Identification
    traits: _Traits = msgspec.field(default_factory=_Traits)
    inventories: _Inventories = msgspec.field(default_factory=_Inventories)


class _Meta(msgspec.Struct):
    schema_version: object


class _File(msgspec.Struct):
    meta: _Meta
    providers: list[_Provider] = []
    reserved: object = msgspec.field(default=UNSET, name='__source_file')


def find(directory: str) -> list[pathlib.Path]:
    """Return the files that nova-compute reads from a directory."""
    folder = pathlib.Path(os.path.expanduser(directory))
    return config_file.in_directory(folder, '.yaml')


def load(files: Iterable[pathlib.Path]) -> dict[str, StaticTraits]:
    """Return the traits by provider UUID, name or ``$COMPUTE_NODE``."""
    entries: dict[str, StaticTraits] = {}
    for path in files:
        for provider in _parse(path).providers:
            identity = _identity(path, provider.identification)
            traits = provider.traits.additional
            inventories = provider.inventories.additional
            _require_custom(path, 'trait', traits)
            for classes in inventories:
                _require_custom(path, 'resource class', classes)
            if not (traits or inventories):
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
        document = yaml.safe_load(config_file.read(path))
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
    version = parsed.meta.schema_version
    if not (isinstance(version, str) and _VERSION.match(version)):
        raise _refusal(
            path, "schema_version must be '1.0' or a later 1.x, in quotes"
        )
    if parsed.reserved is not UNSET:
        raise _refusal(path, 'the key __source_file is reserved for Nova')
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


def _require_custom(
    path: pathlib.Path, kind: str, names: Iterable[str]
) -> None:
    for name in names:
        if not _CUSTOM.match(name):
            raise _refusal(
                path,
                f'the {kind} {name!r} must start with CUSTOM_ and have at '
                'most 255 capitals, digits and underscores',
            )


def _refusal(path: pathlib.Path, cause: str) -> errors.TenancyError:
    return errors.TenancyError(f'nova-compute would refuse {path}: {cause}.')

"""Reading the traits in nova-compute's provider.yaml files.

nova-compute adds these traits to a provider each time that it updates it.
"""

import pathlib

import msgspec
import yaml

from osc_tenancy import errors
from osc_tenancy.core.state.settings import StaticTraits
from osc_tenancy.files import config_file


class _Identification(msgspec.Struct):
    uuid: str | None = None
    name: str | None = None


class _Additions(msgspec.Struct):
    additional: list[object] = []


class _Traits(msgspec.Struct):
    additional: frozenset[str] = frozenset()


class _Provider(msgspec.Struct):
    identification: _Identification
    traits: _Traits = msgspec.field(default_factory=_Traits)
    inventories: _Additions = msgspec.field(default_factory=_Additions)


class _Meta(msgspec.Struct):
    schema_version: str | float


class _File(msgspec.Struct):
    meta: _Meta
    providers: list[_Provider] = []


def load(directory: str) -> dict[str, StaticTraits]:
    """Return the traits by provider UUID, name or ``$COMPUTE_NODE``."""
    folder = pathlib.Path(directory).expanduser()
    if not folder.is_dir():
        raise errors.TenancyError(f'{folder} is not a directory.')
    entries: dict[str, StaticTraits] = {}
    # Like Nova, read every *.yaml file whose name does not start with a dot.
    for path in sorted(folder.glob('[!.]*.yaml')):
        for provider in _parse(path).providers:
            identity = (
                provider.identification.uuid or provider.identification.name
            )
            if not identity:
                raise _refusal(
                    path, 'a provider has neither a uuid nor a name'
                )
            if not (
                provider.traits.additional or provider.inventories.additional
            ):
                # Nova ignores an entry that adds nothing, so the entry for
                # $COMPUTE_NODE still applies to this provider.
                continue
            if identity in entries:
                raise _refusal(
                    path, f'{identity} is also in {entries[identity].file}'
                )
            entries[identity] = StaticTraits(
                str(path), provider.traits.additional
            )
    return entries


def _parse(path: pathlib.Path) -> _File:
    try:
        config_file.checked_size(path)
        parsed = msgspec.convert(yaml.safe_load(path.read_bytes()), _File)
    except (
        OSError,
        yaml.YAMLError,
        msgspec.ValidationError,
        RecursionError,
    ) as error:
        raise _refusal(path, ' '.join(str(error).split())) from error
    if str(parsed.meta.schema_version).partition('.')[0] != '1':
        raise _refusal(
            path, f'schema version {parsed.meta.schema_version} is unknown'
        )
    return parsed


def _refusal(path: pathlib.Path, cause: str) -> errors.TenancyError:
    return errors.TenancyError(
        f'Cannot use {path} as provider config: {cause}.'
    )

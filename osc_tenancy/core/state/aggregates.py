"""What an aggregate's name and metadata mean."""

from collections.abc import Container
import enum
import re

from osc_tenancy.core.state.snapshot import Aggregate

TENANT_KEY = 'filter_tenant_id'

# Stored in operators' clouds: every later release must read these.
MARKER_KEY = 'osc_tenancy'
POOL_MARKER = 'pool'
ADOPTED_MARKER = 'adopted'
CLOSED_MARKER = 'closed'
SETTINGS_MARKER = 'settings'
PROJECT_MARKER_PREFIX = 'project:'
NAME_PREFIX = 'tenancy-'
POOL_NAME = f'{NAME_PREFIX}shared-pool'
CLOSED_NAME = f'{NAME_PREFIX}closed-hosts'
SETTINGS_NAME = f'{NAME_PREFIX}settings'
LOCK_NAME = f'{NAME_PREFIX}lock'

_GENERATED_ID = re.compile('[0-9a-f]{32}')
_NAME_SUFFIX = re.compile(r'\.\d+$')


class Role(enum.Enum):
    """Whose an aggregate is: the operator's, or one of our kinds."""

    OPERATORS = enum.auto()
    PROJECT = enum.auto()
    POOL = enum.auto()
    ADOPTED = enum.auto()
    # It names nobody, and so keeps hosts closed while they change hands.
    CLOSED = enum.auto()


def marker(aggregate: Aggregate, project_ids: Container[str]) -> str:
    """Return the marker that an aggregate has, or was about to be given.

    Nova creates an aggregate without metadata, so one that a stopped heal
    left blank is known by its name.
    """
    if aggregate.metadata or aggregate.hosts:
        return aggregate.metadata.get(MARKER_KEY, '')
    return marker_for_name(_NAME_SUFFIX.sub('', aggregate.name), project_ids)


def marker_for_name(name: str, project_ids: Container[str]) -> str:
    """Return the marker that heal gives to an aggregate of this name."""
    if name == POOL_NAME:
        return POOL_MARKER
    if name == CLOSED_NAME:
        return CLOSED_MARKER
    project = name.removeprefix(NAME_PREFIX)
    if project != name and is_or_was_a_project(project, project_ids):
        return PROJECT_MARKER_PREFIX + project
    return ''


def is_or_was_a_project(text: str, project_ids: Container[str]) -> bool:
    """Keystone forgets a deleted project, but its IDs have a known shape."""
    return text in project_ids or bool(_GENERATED_ID.fullmatch(text))


def not_yet_created(name: str) -> Aggregate:
    """Stand in for a planned aggregate, until Nova gives it a UUID."""
    return Aggregate(0, f'new:{name}', name)


def role(marker: str) -> Role:
    if marker.startswith(PROJECT_MARKER_PREFIX):
        return Role.PROJECT
    roles = {
        POOL_MARKER: Role.POOL,
        ADOPTED_MARKER: Role.ADOPTED,
        CLOSED_MARKER: Role.CLOSED,
    }
    return roles.get(marker, Role.OPERATORS)


def tenant_keys(aggregate: Aggregate) -> dict[str, str]:
    return {
        key: value
        for key, value in sorted(aggregate.metadata.items())
        if key.startswith(TENANT_KEY)
    }


def has_other_keys(aggregate: Aggregate) -> bool:
    return any(
        key != MARKER_KEY and not key.startswith(TENANT_KEY)
        for key in aggregate.metadata
    )


def required_traits(aggregate: Aggregate) -> frozenset[str]:
    return frozenset(
        key.removeprefix('trait:')
        for key, value in aggregate.metadata.items()
        if key.startswith('trait:') and value == 'required'
    )


def has_settings(aggregate: Aggregate) -> bool:
    marker = aggregate.metadata.get(MARKER_KEY)
    return marker == SETTINGS_MARKER or has_unmarked_settings(aggregate)


def has_unmarked_settings(aggregate: Aggregate) -> bool:
    """Is this the settings aggregate, from which someone took the marker?"""
    return (
        aggregate.name == SETTINGS_NAME
        and MARKER_KEY not in aggregate.metadata
        and any(key.startswith(f'{MARKER_KEY}:') for key in aggregate.metadata)
    )


def zone_of(aggregate: Aggregate) -> str | None:
    return aggregate.metadata.get('availability_zone') or None


def is_reservation(aggregate: Aggregate) -> bool:
    """Did Blazar make this for one lease? It deletes it when that ends."""
    return any(
        key == 'reservation' or key.startswith('blazar:')
        for key in aggregate.metadata
    )


def other_use(aggregate: Aggregate) -> str | None:
    """Say what else a provider gains or loses with its membership."""
    if zone_of(aggregate):
        return 'an availability zone'
    if required_traits(aggregate):
        return 'an isolated aggregate'
    if is_reservation(aggregate):
        return 'a Blazar reservation'
    if aggregate.name.startswith('Neutron segment id '):
        return 'a routed network segment'
    return None


def is_meaningful(key: str) -> bool:
    """Does anything here read this key's value?"""
    return key in (MARKER_KEY, 'availability_zone') or key.startswith(
        (TENANT_KEY, 'trait:', f'{MARKER_KEY}:')
    )


def members_matter(aggregate: Aggregate) -> bool:
    """Could being in this aggregate change who reaches a provider?"""
    is_bookkeeping = has_settings(aggregate) or aggregate.name == LOCK_NAME
    is_ours = not is_bookkeeping and (
        aggregate.name.startswith(NAME_PREFIX)
        or MARKER_KEY in aggregate.metadata
    )
    return bool(
        is_ours
        or tenant_keys(aggregate)
        or required_traits(aggregate)
        or zone_of(aggregate)
    )


def free_name(wanted: str, taken: Container[str]) -> str:
    """Return a name or key that is not in ``taken``, which is lower-case."""
    name, number = wanted, 1
    while name.lower() in taken:
        number += 1
        name = f'{wanted}.{number}'
    return name


def key_for(project: str) -> str:
    """Return a project's key for an aggregate that names several."""
    return f'{TENANT_KEY}_{re.sub("[^a-zA-Z0-9-]", "_", project)}'

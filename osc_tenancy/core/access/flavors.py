"""What a flavor asks of Placement and of a node, as Nova reads it.

This follows ``ResourceRequest`` in nova/scheduler/utils.py. Any extra spec
that it does not follow is kept apart, so that the operator can be told.
"""

import collections
from collections.abc import Container, Iterator, Mapping
import dataclasses
import re
from typing import NamedTuple, override

_GROUP_SPEC = re.compile(r'(resources|trait)([a-zA-Z0-9_-]{1,64})?:(.*)')
_CAPABILITY_SPEC = re.compile(r'(?:capabilities:)?([^:]+)')
_OPERATOR = re.compile(r'\s*(s?[=!<>]=?|<in>|<all-in>|<or>)(\s|$)')
# ComputeCapabilitiesFilter looks these up in the scheduler's own record of a
# machine, before it looks at a node's capabilities.
_HOST_STATE = re.compile(
    r'(host|hypervisor|free|total_usable|vcpus|num)_\w+|\w+_allocation_ratio|'
    r'host|nodename|uuid|cell_uuid|cpu_info|disk_mb_used|failed_builds|stats|'
    r'service|limits|metrics|aggregates|instances|supported_instances|updated'
)


class Flavor(NamedTuple):
    vcpus: int
    ram_mb: int
    root_gb: int
    ephemeral_gb: int
    swap_mb: int
    specs: Mapping[str, str]

    @property
    def resource_classes(self) -> set[str]:
        found = filter(None, map(_GROUP_SPEC.fullmatch, self.specs))
        return {each[3] for each in found if each[1] == 'resources'}


@dataclasses.dataclass
class Group:
    """One of Placement's request groups."""

    resources: dict[str, int] = dataclasses.field(default_factory=dict)
    #: A forbidden trait starts with "!", as in Placement's queries.
    traits: list[str] = dataclasses.field(default_factory=list)


class Request:
    """``unknown`` are the resource classes that Nova would skip."""

    def __init__(self, flavor: Flavor, unknown: Container[str] = ()) -> None:
        self.flavor = flavor
        #: By suffix, which is empty for the unnumbered group.
        self.groups: dict[str, Group] = collections.defaultdict(Group)
        self.group_policy: str | None = None
        #: The extra specs that must equal one of a node's capabilities.
        self.capabilities: dict[str, str] = {}
        #: The extra specs that are not followed here.
        self.other_specs: list[str] = []
        for key, value in flavor.specs.items():
            self._read_spec(key, value, unknown)
        self._add_defaults()
        # An amount of 0 serves only to replace a default.
        for suffix, group in list(self.groups.items()):
            group.resources = {c: n for c, n in group.resources.items() if n}
            if not (group.resources or group.traits):
                del self.groups[suffix]

    @property
    def resources(self) -> collections.Counter[str]:
        total = collections.Counter[str]()
        for group in self.groups.values():
            total.update(group.resources)
        return total

    @property
    def traits(self) -> set[str]:
        return {t for group in self.groups.values() for t in group.traits}

    def query(self) -> dict[str, str]:
        """Return the flavor's part of a query for allocation candidates."""
        query = {}
        for suffix, group in self.groups.items():
            query[f'resources{suffix}'] = ','.join(
                f'{name}:{amount}' for name, amount in group.resources.items()
            )
            if group.traits:
                query[f'required{suffix}'] = ','.join(group.traits)
        if self.group_policy:
            query['group_policy'] = self.group_policy
        return query

    def unmet_by(self, properties: Mapping[str, object]) -> list[str]:
        """Return the specs for which Nova refuses a node like this."""
        has = _capabilities(properties)
        return [
            key
            for key, value in self.capabilities.items()
            # A spec with no scope binds only the nodes that have its name.
            if (':' in key or key in has)
            and has.get(key.removeprefix('capabilities:')) != value
        ]

    @override
    def __str__(self) -> str:
        parts = [
            (f'group {suffix}: ' if suffix else '') + ', '.join(_words(group))
            for suffix, group in sorted(self.groups.items())
        ]
        parts += (f'{key}={value}' for key, value in self.capabilities.items())
        return '; '.join(parts)

    def _read_spec(
        self, key: str, value: str, unknown: Container[str]
    ) -> None:
        if key == 'group_policy':
            self.group_policy = value if value in ('none', 'isolate') else None
        elif found := _GROUP_SPEC.fullmatch(key):
            kind, suffix, name = found.groups('')
            group = self.groups[suffix]
            if kind == 'resources':
                amount = _amount(value)
                if amount is not None and name not in unknown:
                    group.resources[name] = amount
            elif value in ('required', 'forbidden'):
                group.traits.append(
                    name if value == 'required' else f'!{name}'
                )
        elif (
            (found := _CAPABILITY_SPEC.fullmatch(key))
            and not _HOST_STATE.fullmatch(found[1])
            and not _OPERATOR.match(value)
        ):
            self.capabilities[key] = value
        elif not key.startswith('quota:'):  # Those only throttle a server.
            self.other_specs.append(key)

    def _add_defaults(self) -> None:
        """Add the flavor's own sizes, unless a spec in any group has them."""
        flavor, given = self.flavor, self.resources
        resources = self.groups[''].resources
        if 'VCPU' not in given and 'PCPU' not in given:
            resources['VCPU'] = flavor.vcpus
        if 'MEMORY_MB' not in given:
            resources['MEMORY_MB'] = flavor.ram_mb
        if 'DISK_GB' not in given:
            swap_gb = (flavor.swap_mb + 1023) // 1024
            resources['DISK_GB'] = (
                flavor.root_gb + flavor.ephemeral_gb + swap_gb
            )


def _amount(text: str) -> int | None:
    try:
        amount = int(text)
    except ValueError:
        return None
    return amount if amount >= 0 else None


def _words(group: Group) -> Iterator[str]:
    yield from (f'{name}={n}' for name, n in group.resources.items())
    yield from sorted(t for t in group.traits if not t.startswith('!'))
    yield from sorted(f'not {t[1:]}' for t in group.traits if t[:1] == '!')


def _capabilities(properties: Mapping[str, object]) -> dict[str, object]:
    """Read a node's properties as Nova's Ironic driver does."""
    found = {'cpu_arch': properties.get('cpu_arch')}
    for pair in str(properties.get('capabilities') or '').split(','):
        name, *values = pair.split(':')
        if name and len(values) == 1 and values[0]:
            found[name.strip()] = values[0]
    return found

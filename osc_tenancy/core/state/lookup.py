"""From the names that people type to IDs."""

from collections.abc import Iterable

from osc_tenancy import errors
from osc_tenancy.core.state.index import CloudIndex


def projects(cloud: CloudIndex, text: str) -> list[str]:
    if text in cloud.projects:
        return [text]
    return [p.id for p in cloud.projects.values() if p.name == text]


def holders(cloud: CloudIndex, text: str) -> list[str]:
    """Return project IDs, or else an owner or lessee that is no project."""
    named = any(text in (n.owner, n.lessee) for n in cloud.nodes.values())
    return projects(cloud, text) or [text] * named


def machines(cloud: CloudIndex, text: str) -> list[str]:
    """Return node UUIDs, or else the UUIDs of providers that are no node."""
    for things in cloud.nodes, cloud.providers:
        found = [t.uuid for t in things.values() if t.name == text]
        if text.lower() in things:
            found = [text.lower()]
        if found:
            return [
                cloud.node_of[u].uuid if u in cloud.node_of else u
                for u in found
            ]
    return []


def aggregates(cloud: CloudIndex, text: str) -> list[str]:
    """Return aggregate names."""
    if text in cloud.by_name:
        return [text]
    found = cloud.aggregates.values()
    return [a.name for a in found if text in (a.uuid, str(a.id))]


def one(noun: str, text: str, matches: Iterable[str]) -> str:
    found = sorted(matches)
    if not found:
        raise errors.TenancyError(f'No {noun} has the name or ID {text!r}.')
    if len(found) > 1:
        raise errors.TenancyError(
            f'More than one {noun} is named {text!r}; give one of these IDs: '
            f'{", ".join(found)}.'
        )
    return found[0]

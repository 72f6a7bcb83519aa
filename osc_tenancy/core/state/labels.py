"""How projects, nodes and aggregates are named in a sentence."""

from collections.abc import Collection, Iterable, Sized
import itertools

from osc_tenancy.core.state import aggregates, traits
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.snapshot import Project

_SHORT_ID = 8
_NAMES_IN_A_SENTENCE = 3


def counted(things: Sized | int, noun: str) -> str:
    count = things if isinstance(things, int) else len(things)
    return f'{count:,} {noun}{"" if count == 1 else "s"}'


def listed(first_few: Iterable[str], total: int) -> str:
    """Return 'a', 'a and b' or 'a, b, c and 4 more'."""
    names = list(first_few)
    if total > len(names):
        names.append(f'{total - len(names):,} more')
    *others, last = names or ['nobody']
    return f'{", ".join(others)} and {last}' if others else last


def modes(enforced: Iterable[str]) -> str:
    return ' and '.join(enforced) or 'nothing'


def project(cloud: CloudIndex, project_id: str) -> str:
    found = cloud.projects.get(project_id)
    return (
        with_id(_name(cloud, found), found.id) if found else repr(project_id)
    )


def projects(
    cloud: CloudIndex,
    ids: Collection[str],
    most: int | None = _NAMES_IN_A_SENTENCE,
) -> str:
    in_order = sorted(ids) if isinstance(ids, frozenset) else ids
    few = itertools.islice(in_order, most)
    return listed(sorted(project(cloud, each) for each in few), len(ids))


def node(cloud: CloudIndex, uuid: str) -> str:
    """Name a node, or a VM host."""
    found = cloud.nodes.get(uuid) or cloud.providers.get(uuid)
    return with_id(found.name if found else None, uuid)


def provider(cloud: CloudIndex, uuid: str) -> str:
    if its_node := cloud.node_of.get(uuid):
        return with_id(its_node.name, its_node.uuid)
    found = cloud.providers.get(uuid)
    return with_id(found.name if found else None, uuid)


def aggregate(cloud: CloudIndex, name: str) -> str:
    """Name an aggregate. Ours are named after IDs, which read badly."""
    project_id = name.removeprefix(aggregates.NAME_PREFIX)
    if project_id != name and project_id in cloud.projects:
        return f"{_name(cloud, cloud.projects[project_id])}'s aggregate"
    if name == aggregates.POOL_NAME:
        return 'the shared pool'
    return f'aggregate {name}'


def trait(cloud: CloudIndex, name: str, project_id: str | None) -> str:
    """Name an owner or lessee trait, whose ID would fill a row."""
    if project_id not in cloud.projects or not name.startswith(
        traits.PREFIXES
    ):
        return name
    _custom, owner_or_lessee, _id = name.lower().split('_', 2)
    return f'the {owner_or_lessee} trait of {project(cloud, project_id)}'


def setting(cloud: CloudIndex, texts: Collection[str]) -> str:
    """Word a setting's value, with a name beside each ID."""

    def word(text: str) -> str:
        if text in cloud.projects:
            return project(cloud, text)
        if text in cloud.aggregates:
            return with_id(cloud.aggregates[text].name, text)
        return node(cloud, text)

    return listed(map(word, texts), len(texts)) if texts else 'none'


def _name(cloud: CloudIndex, project: Project) -> str:
    if project.name not in cloud.ambiguous_names or not project.domain:
        return project.name
    domain = cloud.snapshot.domains.get(project.domain, project.domain)
    return f'{project.name}@{domain}'


def with_id(name: str | None, uuid: str) -> str:
    return f'{name} ({uuid[:_SHORT_ID]})' if name and name != uuid else uuid

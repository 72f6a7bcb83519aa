"""Nova's aggregates, hypervisors, instances and flavors.

python-novaclient makes the writes. Reads are plain JSON, because its objects
send a request of their own whenever a missing attribute is read.
"""

import collections
from collections.abc import Callable, Collection, Iterable, Iterator
import functools
import json
import re
from typing import Any
import urllib.parse

from novaclient import client

from osc_tenancy import errors
from osc_tenancy.cloud import login, transport
from osc_tenancy.core.access.flavors import Flavor
from osc_tenancy.core.state import aggregates, lookup
from osc_tenancy.core.state.snapshot import Aggregate

# From this microversion, the list of flavors has their extra specs.
_WITH_EXTRA_SPECS = '2.61'
# Nova refuses a request over 112 KiB.
_BYTES_A_REQUEST = 100_000
# For each key that it deletes, Nova reads all of the aggregate's keys again.
# It reads this many in about 6 seconds.
_KEY_READS_A_REQUEST = 200_000
_LONGEST_PROJECT_ID = 64
_MOST_SEARCHES_BY_NAME = 20
# Nova refuses any other character in a search, but takes "_" for any one.
_NOT_IN_A_SEARCH = re.compile('[^A-Za-z0-9.-]')


class Nova:
    def __init__(self, channel: transport.Channel) -> None:
        self._channel = channel

    @functools.cached_property
    def _client(self) -> Any:
        # This is slow to load, and only a command that writes needs it.
        return client.Client(
            self._channel.service.microversion,
            session=self._channel,
            endpoint_override=self._channel.url,
        )

    def aggregates(self) -> list[Aggregate]:
        reply = self._channel.call('GET', '/os-aggregates')
        return list(map(_aggregate, reply['aggregates']))

    def aggregate(self, aggregate_id: int) -> Aggregate | None:
        reply = errors.unless_missing(
            lambda: self._channel.call('GET', f'/os-aggregates/{aggregate_id}')
        )
        return _aggregate(reply['aggregate']) if reply else None

    def hosts(self) -> dict[str, str]:
        """Map hypervisors' UUIDs and names to their nova-compute hosts.

        Some may be missing, so ask ``hosts_of`` for those that are expected.
        Nova drops the rows of unmapped hosts after it has cut a page, and a
        page that loses them all looks like the end of the list.
        """
        rows = []
        try:
            for row in self._pages('/os-hypervisors/detail', 'hypervisors'):
                rows.append(row)
        except errors.ServiceError as error:
            # Nova answers 400 if the paging marker has just been deleted.
            if error.status != 400 or not rows:
                raise
        return _hosts(rows)

    def hosts_of(self, names: Collection[str]) -> dict[str, str]:
        """Map these hypervisors to their hosts, unless Nova has no such one.

        Nova never pages a search, so the answer is whole.
        """
        found: dict[str, str] = {}
        for pattern in _searches(names):
            found |= _hosts(self._search(pattern))
        return {name: found[name] for name in names if name in found}

    def has_hypervisor(self, name: str) -> bool:
        return bool(self.hosts_of([name]))

    def out_of_service(self, names: Collection[str]) -> set[str]:
        """Return the hypervisors whose nova-compute is down or disabled."""
        # Hypervisors are slow to list, so first see if there is any need. A
        # login that may read them but not the services has to list them.
        try:
            services = self._channel.call(
                'GET', '/os-services', query={'binary': 'nova-compute'}
            )
            if all(map(_is_in_service, services['services'])):
                return set()
        except errors.ServiceError as error:
            if error.status != 403:
                raise
        return {
            hypervisor['hypervisor_hostname']
            for pattern in _searches(names)
            for hypervisor in self._search(pattern)
            if not _is_in_service(hypervisor)
        }

    def lists_instances_by_project(self) -> bool:
        """Return whether this login can list another project's instances.

        Nova's policy may refuse that, or silently ignore the project filter.
        So ask for a project that does not exist, and expect an empty list.
        """
        query = {
            'all_tenants': '1',
            'project_id': 'osc-tenancy-probe',
            'limit': '1',
        }
        try:
            reply = self._channel.call('GET', '/servers', query=query)
        except errors.ServiceError as error:
            if error.status == 403:
                return False
            raise
        return not reply['servers']

    def instances_of(self, project: str) -> list[str]:
        # A node's owner is free text, and could be too long for a URL.
        if len(project) > _LONGEST_PROJECT_ID:
            return []
        servers = self._pages(
            '/servers', 'servers', all_tenants='1', project_id=project
        )
        return [server['id'] for server in servers]

    def flavor(self, text: str, project: str) -> Flavor:
        """Return a flavor, if this project may use it."""
        listed = list(
            self._pages('/flavors/detail', 'flavors', is_public='None')
        )
        by_id = {each['id']: each for each in listed}
        named = [each['id'] for each in listed if each['name'] == text]
        found = by_id[
            lookup.one('flavor', text, [text] if text in by_id else named)
        ]
        path = f'/flavors/{urllib.parse.quote(found["id"], safe="")}'
        if not found['os-flavor-access:is_public']:
            access = self._channel.call('GET', f'{path}/os-flavor-access')
            if project not in (
                a['tenant_id'] for a in access['flavor_access']
            ):
                raise errors.TenancyError(
                    f'The flavor {found["name"]} is private, and this project '
                    'has no access to it.'
                )
        specs = self._channel.call('GET', f'{path}/os-extra_specs')
        return Flavor(
            found['vcpus'],
            found['ram'],
            found['disk'],
            found['OS-FLV-EXT-DATA:ephemeral'],
            found['swap'] or 0,  # Nova gives '' for none.
            specs['extra_specs'],
        )

    def flavors_by_required_trait(self) -> dict[str, list[str]]:
        """Return the names of the flavors that require each trait."""
        found = collections.defaultdict(list)
        for flavor in self._pages(
            '/flavors/detail', 'flavors', _WITH_EXTRA_SPECS, is_public='None'
        ):
            if 'extra_specs' not in flavor:
                raise errors.PartialView(
                    "Nova hides flavors' extra specs from this login, so a "
                    'trait that a flavor needs cannot be told from the others.'
                )
            for key, value in flavor['extra_specs'].items():
                spec, _, trait = key.rpartition(':')
                if spec.startswith('trait') and value == 'required':
                    found[trait].append(flavor['name'])
        return dict(found)

    def version(self) -> tuple[int, int]:
        """Return Nova's newest microversion, which tells its release."""
        return login.newest_microversion(self._channel)

    def create(self, name: str) -> Aggregate:
        """Create an aggregate, or return the one that already has this name.

        An earlier try of this request may have made it, and lost the reply.
        """

        def attempt() -> Aggregate:
            try:
                return self.create_new(name)
            except errors.ServiceError as error:
                if error.status == 409:
                    for aggregate in self.aggregates():
                        if aggregate.name == name:
                            return aggregate
                raise

        return self._channel.despite_conflicts(attempt)

    def create_new(self, name: str) -> Aggregate:
        return _aggregate(self._client.aggregates.create(name, None).to_dict())

    def merge_keys(
        self, aggregate_id: int, keys: dict[str, str | None]
    ) -> Aggregate | None:
        """Set a few keys at once, and return the aggregate if it exists."""
        found = errors.unless_missing(
            lambda: self._client.aggregates.set_metadata(aggregate_id, keys)
        )
        return _aggregate(found.to_dict()) if found else None

    def despite_faults[T](self, action: Callable[[], T]) -> T:
        return self._channel.despite_faults(action)

    def delete(self, aggregate_id: int) -> None:
        self._channel.despite_conflicts(
            lambda: errors.unless_missing(
                lambda: self._client.aggregates.delete(aggregate_id)
            )
        )

    def set_keys(
        self, aggregate_id: int, keys: dict[str, str | None], has: int = 0
    ) -> None:
        """Set any number of keys, and remove those whose value is None.

        ``has`` is how many keys the aggregate has. The more there are, the
        fewer Nova can remove in the time of one request.
        """
        most_deletions = _KEY_READS_A_REQUEST // max(has, len(keys), 1) or 1
        for chunk in _chunks(keys, most_deletions):
            self._channel.despite_conflicts(
                functools.partial(
                    self._client.aggregates.set_metadata, aggregate_id, chunk
                )
            )

    def set_host(self, aggregate_id: int, host: str, present: bool) -> None:
        manager = self._client.aggregates

        def attempt() -> None:
            now = self.aggregate(aggregate_id)
            if not now or (host in now.hosts) != present:
                write = manager.add_host if present else manager.remove_host
                write(aggregate_id, host)

        self._channel.despite_conflicts(attempt)

    def _search(self, pattern: str) -> list[dict[str, Any]]:
        """Return the hypervisors whose names contain this text."""
        query = {'hypervisor_hostname_pattern': pattern}
        reply = errors.unless_missing(
            lambda: self._channel.call(
                'GET', '/os-hypervisors/detail', query=query
            )
        )
        return list(reply['hypervisors']) if reply else []

    def _pages(
        self,
        path: str,
        key: str,
        microversion: str | None = None,
        /,
        **query: str,
    ) -> Iterator[dict[str, Any]]:
        # Nova can drop rows after it has cut a page, so a short page need not
        # be the last one. An empty page gives no marker to go on from.
        while rows := self._channel.call(
            'GET', path, query=query, microversion=microversion
        )[key]:
            yield from rows
            query['marker'] = rows[-1]['id']


def _hosts(hypervisors: Iterable[dict[str, Any]]) -> dict[str, str]:
    return {
        identity: hypervisor['service']['host']
        for hypervisor in hypervisors
        for identity in (hypervisor['id'], hypervisor['hypervisor_hostname'])
    }


def _is_in_service(row: dict[str, Any]) -> bool:
    return (row['state'], row['status']) == ('up', 'enabled')


def _searches(names: Iterable[str]) -> Iterator[str]:
    """Yield a few texts, such that each name contains one of them.

    Nova searches by substring, so one common letter finds many names at once.
    """
    rest = {_NOT_IN_A_SEARCH.sub('_', name) for name in names if name}
    while len(rest) > _MOST_SEARCHES_BY_NAME:
        counts = collections.Counter(c for name in rest for c in set(name))
        commonest = max(sorted(counts), key=counts.__getitem__)
        yield commonest
        rest = {name for name in rest if commonest not in name}
    yield from sorted(rest)


def _chunks(
    keys: dict[str, str | None], most_deletions: int
) -> Iterator[dict[str, str | None]]:
    """Split metadata into parts that each fit in one request."""
    chunk: dict[str, str | None] = {}
    size = deletions = 0
    for key, value in keys.items():
        its_size = len(json.dumps({key: value}))
        if deletions == most_deletions or size + its_size > _BYTES_A_REQUEST:
            yield chunk
            chunk, size, deletions = {}, 0, 0
        chunk[key] = value
        size += its_size
        if value is None:
            deletions += 1
    if chunk:
        yield chunk


def _aggregate(raw: dict[str, Any]) -> Aggregate:
    # Keep only the values that osc-tenancy interprets. The others may be
    # private to the operator, and must not end up in a snapshot file.
    metadata = {
        key: (value or '') if aggregates.is_meaningful(key) else ''
        for key, value in (raw.get('metadata') or {}).items()
    }
    hosts = frozenset(raw.get('hosts') or ())
    return Aggregate(raw['id'], raw['uuid'], raw['name'], hosts, metadata)

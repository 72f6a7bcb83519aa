"""Nova, through python-novaclient."""

from collections.abc import Callable, Iterator
import functools
import itertools
from typing import Any

from novaclient import client

from osc_tenancy import errors
from osc_tenancy.cloud import transport
from osc_tenancy.cloud.login import Endpoint
from osc_tenancy.core.state import aggregates
from osc_tenancy.core.state.snapshot import Aggregate

# Hypervisors have UUIDs from here on; from 2.88 each costs an RPC call.
_MICROVERSION = '2.53'
# Well inside Nova's limit of 112 KiB on a request, at any key length.
_KEYS_A_REQUEST = 300


class Nova:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._channel = endpoint.channel
        self._client = client.Client(
            _MICROVERSION,
            session=endpoint.channel,
            endpoint_override=endpoint.url,
        )

    def aggregates(self) -> list[Aggregate]:
        # Aggregate objects would each fetch what they lack; the JSON will do.
        return list(map(_aggregate, self._get('/os-aggregates')['aggregates']))

    def aggregate(self, aggregate_id: int) -> Aggregate | None:
        found = transport.unless_missing(
            lambda: self._client.aggregates.get(aggregate_id)
        )
        return _aggregate(found.to_dict()) if found else None

    def hosts(self) -> dict[str, str]:
        """Return each compute node's nova-compute, by UUID and by name."""
        return {
            identity: hypervisor['service']['host']
            for hypervisor in self._pages(
                '/os-hypervisors/detail', 'hypervisors'
            )
            for identity in (
                hypervisor['id'],
                hypervisor['hypervisor_hostname'],
            )
        }

    def lists_instances_by_project(self) -> bool:
        """Policy may refuse the listing, or silently drop its filter."""
        try:
            nobodys = self._get(
                '/servers',
                all_tenants='1',
                project_id='osc-tenancy-probe',
                limit='1',
            )
        except errors.ServiceError as error:
            if error.status == 403:
                return False
            raise
        return not nobodys['servers']

    def instances_of(self, project: str) -> list[str]:
        servers = self._pages(
            '/servers', 'servers', all_tenants='1', project_id=project
        )
        return [server['id'] for server in servers]

    def version(self) -> tuple[int, int]:
        """Return Nova's newest microversion, which tells its release."""
        return self._endpoint.newest_microversion('compute')

    def create(self, name: str) -> Aggregate:
        """Create an aggregate, or find it if it was created a moment ago."""

        def attempt() -> Aggregate:
            try:
                return _aggregate(
                    self._client.aggregates.create(name, None).to_dict()
                )
            except errors.ServiceError as error:
                if error.status == 409:
                    for aggregate in self.aggregates():
                        if aggregate.name == name:
                            return aggregate
                raise

        return self._channel.despite_conflicts(attempt)

    def delete(self, aggregate_id: int) -> None:
        self._write(
            lambda: transport.unless_missing(
                lambda: self._client.aggregates.delete(aggregate_id)
            )
        )

    def set_keys(self, aggregate_id: int, keys: dict[str, str | None]) -> None:
        """Merge keys into an aggregate's metadata; None removes one."""
        pending = iter(keys.items())
        while chunk := dict(itertools.islice(pending, _KEYS_A_REQUEST)):
            self._write(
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

        self._write(attempt)

    def _write(self, action: Callable[[], object]) -> None:
        self._channel.despite_conflicts(action)

    def _get(self, path: str, **query: str) -> dict[str, Any]:
        response, _ = self._client.client.get(path, params=query)
        return self._channel.decode(response, dict[str, Any])

    def _pages(
        self, path: str, key: str, **query: str
    ) -> Iterator[dict[str, Any]]:
        # Nova drops rows after paging, so only an empty page marks the end.
        while rows := self._get(path, **query)[key]:
            yield from rows
            query['marker'] = rows[-1]['id']


def _aggregate(raw: dict[str, Any]) -> Aggregate:
    # Other values are the operator's own, and must not reach a snapshot.
    metadata = {
        key: (value or '') if aggregates.is_meaningful(key) else ''
        for key, value in (raw.get('metadata') or {}).items()
    }
    hosts = frozenset(raw.get('hosts') or ())
    return Aggregate(raw['id'], raw['uuid'], raw['name'], hosts, metadata)

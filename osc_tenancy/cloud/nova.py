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

# 2.53 is the first microversion that identifies hypervisors by UUID. Stay
# below 2.88, from which Nova makes an RPC call for each hypervisor it lists.
_MICROVERSION = '2.53'
# Nova refuses a request over 112 KiB. This many metadata keys fit in one, even
# if the keys have the greatest length allowed.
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
        # Use the plain JSON: novaclient's Aggregate objects make a request of
        # their own whenever a missing attribute is read.
        return list(map(_aggregate, self._get('/os-aggregates')['aggregates']))

    def aggregate(self, aggregate_id: int) -> Aggregate | None:
        found = transport.unless_missing(
            lambda: self._client.aggregates.get(aggregate_id)
        )
        return _aggregate(found.to_dict()) if found else None

    def hosts(self) -> dict[str, str]:
        """Map each hypervisor's UUID and name to its nova-compute host."""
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

    def has_hypervisor(self, name: str) -> bool:
        try:
            rows = self._get(
                '/os-hypervisors/detail', hypervisor_hostname_pattern=name
            )['hypervisors']
        except errors.ServiceError as error:
            # Nova answers 400 if the name is not one that a host could have.
            if error.status in (400, 404):
                return False
            raise
        return any(row['hypervisor_hostname'] == name for row in rows)

    def lists_instances_by_project(self) -> bool:
        """Return whether this login can list another project's instances.

        Nova's policy may refuse that, or silently ignore the project filter.
        So ask for a project that does not exist, and expect an empty list.
        """
        try:
            reply = self._get(
                '/servers',
                all_tenants='1',
                project_id='osc-tenancy-probe',
                limit='1',
            )
        except errors.ServiceError as error:
            if error.status == 403:
                return False
            raise
        return not reply['servers']

    def instances_of(self, project: str) -> list[str]:
        servers = self._pages(
            '/servers', 'servers', all_tenants='1', project_id=project
        )
        return [server['id'] for server in servers]

    def version(self) -> tuple[int, int]:
        """Return Nova's newest microversion, which tells its release."""
        return self._endpoint.newest_microversion('compute')

    def create(self, name: str) -> Aggregate:
        """Create an aggregate, or return the one that already has this name.

        Another heal may have just created it, or an earlier try of this
        request whose reply was lost.
        """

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
        # Nova can drop rows after it has cut a page, so a short page need not
        # be the last one. Only an empty page marks the end.
        while rows := self._get(path, **query)[key]:
            yield from rows
            query['marker'] = rows[-1]['id']


def _aggregate(raw: dict[str, Any]) -> Aggregate:
    # Keep only the values that osc-tenancy interprets. The others may be
    # private to the operator, and must not end up in a snapshot file.
    metadata = {
        key: (value or '') if aggregates.is_meaningful(key) else ''
        for key, value in (raw.get('metadata') or {}).items()
    }
    hosts = frozenset(raw.get('hosts') or ())
    return Aggregate(raw['id'], raw['uuid'], raw['name'], hosts, metadata)

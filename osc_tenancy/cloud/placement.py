"""Placement, through osc-placement's session client."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import msgspec
from osc_placement import http

from osc_tenancy import errors
from osc_tenancy.cloud import transport
from osc_tenancy.cloud.login import Endpoint

_MICROVERSION = '1.39'
_GENERATION = 'resource_provider_generation'
_FILTERS = {'aggregates': 'member_of', 'traits': 'required'}

type Attribute = Literal['aggregates', 'traits']


class Row(msgspec.Struct, gc=False):
    uuid: str
    name: str
    generation: int
    parent_provider_uuid: str | None


class Versioned(NamedTuple):
    items: frozenset[str]
    generation: int


class _Rows(msgspec.Struct):
    resource_providers: list[Row]


class Placement:
    def __init__(self, endpoint: Endpoint) -> None:
        self._channel, self._url = endpoint
        self._client = http.SessionClient(
            self._channel, {'service_type': 'placement'}, _MICROVERSION
        )

    def providers(self, **filters: str) -> list[Row]:
        response = self._request('GET', '/resource_providers', params=filters)
        return self._channel.decode(response, _Rows).resource_providers

    def having_any(
        self, attribute: Attribute, keys: Sequence[str]
    ) -> list[Row]:
        any_of = f'in:{",".join(keys)}' if len(keys) > 1 else keys[0]
        try:
            return self.providers(**{_FILTERS[attribute]: any_of})
        except errors.ServiceError as error:
            if attribute != 'traits' or error.status != 400:
                raise
            # Placement refuses to filter by a trait that is not defined. Its
            # error has no code of its own, so ask which of them are.
            query = {'name': f'in:{",".join(keys)}'}
            defined = set(self._json('/traits', params=query)['traits'])
            if defined.issuperset(keys):
                raise
        rest = [key for key in keys if key in defined]
        return self.having_any(attribute, rest) if rest else []

    def traits_in_use(self) -> list[str]:
        return sorted(self._json('/traits?associated=true')['traits'])

    def traits_not_in_use(self) -> list[str]:
        return sorted(self._json('/traits?associated=false')['traits'])

    def is_claimed(self, node: str) -> bool:
        """Has the scheduler given this node to a server?"""
        return any(
            self._json(f'/resource_providers/{row.uuid}/allocations')[
                'allocations'
            ]
            for row in self.providers(name=node)
        )

    def read(self, uuid: str, attribute: Attribute) -> frozenset[str] | None:
        body = transport.unless_missing(
            lambda: self._json(f'/resource_providers/{uuid}/{attribute}')
        )
        return frozenset(body[attribute]) if body else None

    def hosts_vms(self, uuid: str) -> bool:
        body = transport.unless_missing(
            lambda: self._json(f'/resource_providers/{uuid}/inventories')
        )
        return bool(body and {'VCPU', 'PCPU'} & body['inventories'].keys())

    def project_of(self, instance: str) -> str | None:
        project: str | None = self._json(f'/allocations/{instance}').get(
            'project_id'
        )
        return project

    def create_trait(self, name: str) -> None:
        self._channel.despite_conflicts(
            lambda: self._request('PUT', f'/traits/{name}')
        )

    def delete_trait(self, name: str) -> None:
        transport.unless_missing(
            lambda: self._request('DELETE', f'/traits/{name}')
        )

    def update(
        self,
        uuid: str,
        attribute: Attribute,
        edit: Callable[[frozenset[str]], frozenset[str]],
        guess: Versioned | None = None,
    ) -> None:
        """Edit a provider's whole list without losing anyone else's write.

        Placement replaces the whole list, and refuses the write if the
        provider has changed since it was read. A ``guess`` at the list saves
        the first read; if it is out of date, the refusal leads to a real one.
        """
        path = f'/resource_providers/{uuid}/{attribute}'
        guesses = [guess] if guess else []

        def read() -> Versioned:
            body = self._json(path)
            return Versioned(frozenset(body[attribute]), body[_GENERATION])

        def attempt() -> None:
            old, generation = guesses.pop() if guesses else read()
            if (new := edit(old)) != old:
                json = {attribute: sorted(new), _GENERATION: generation}
                self._request('PUT', path, json=json)

        self._channel.despite_conflicts(attempt)

    def _request(self, method: str, path: str, **kwargs: Any) -> Any:
        return self._client.request(
            method, path, endpoint_override=self._url, **kwargs
        )

    def _json(self, path: str, **kwargs: Any) -> dict[str, Any]:
        return self._channel.decode(
            self._request('GET', path, **kwargs), dict[str, Any]
        )

"""Placement, through osc-placement's session client."""

from collections.abc import Callable
from typing import Any, Literal

import msgspec
from osc_placement import http

from osc_tenancy import errors
from osc_tenancy.cloud import login as logins
from osc_tenancy.cloud import transport

_MICROVERSION = '1.39'
_GENERATION = 'resource_provider_generation'

Attribute = Literal['aggregates', 'traits']


class Row(msgspec.Struct, gc=False):
    uuid: str
    name: str
    generation: int
    parent_provider_uuid: str | None


class _Rows(msgspec.Struct):
    resource_providers: list[Row]


class Placement:
    def __init__(self, endpoint: logins.Endpoint) -> None:
        self._channel, self._url = endpoint
        self._client = http.SessionClient(
            self._channel, {'service_type': 'placement'}, _MICROVERSION
        )

    def providers(self, **filters: str) -> list[Row]:
        response = self._request('GET', '/resource_providers', params=filters)
        return self._channel.decode(response, _Rows).resource_providers

    def with_trait(self, expression: str) -> list[Row]:
        try:
            return self.providers(required=expression)
        except errors.ServiceError as error:
            if (
                error.status == 400
                and 'No such trait' in str(error)
                and not expression.startswith('in:')
            ):
                return []
            raise

    def traits_in_use(self, prefix: str) -> list[str]:
        query = {'name': f'startswith:{prefix}', 'associated': 'true'}
        traits: list[str] = self._json('/traits', params=query)['traits']
        return traits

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

    def update(
        self,
        uuid: str,
        attribute: Attribute,
        edit: Callable[[frozenset[str]], frozenset[str]],
    ) -> None:
        """Edit a provider's whole list without losing anyone else's write."""
        path = f'/resource_providers/{uuid}/{attribute}'

        def attempt() -> None:
            body = self._json(path)
            old = frozenset(body[attribute])
            if (new := edit(old)) != old:
                json = {attribute: sorted(new), _GENERATION: body[_GENERATION]}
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

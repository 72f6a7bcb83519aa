"""Placement's providers and traits. osc-placement makes the writes."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import msgspec
from osc_placement import http

from osc_tenancy import errors
from osc_tenancy.cloud import transport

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
    def __init__(self, channel: transport.Channel) -> None:
        self._channel = channel
        # This is the class of client_manager.placement. That instance cannot
        # be given our session, and osc-placement offers no other client.
        self._client = http.SessionClient(
            channel,
            {'service_type': channel.service.type},
            channel.service.microversion,
        )
        #: False once a long query has failed, as it does behind stock uWSGI.
        self.try_long_queries = True

    def providers(self, **filters: str | list[str]) -> list[Row]:
        reply: _Rows = self._channel.call(
            'GET', '/resource_providers', query=filters, shape=_Rows
        )
        return reply.resource_providers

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
            reply = self._channel.call(
                'GET', '/traits', query={'name': f'in:{",".join(keys)}'}
            )
            defined = set(reply['traits'])
            if defined.issuperset(keys):
                raise
        rest = [key for key in keys if key in defined]
        return self.having_any(attribute, rest) if rest else []

    def traits_in_use(self) -> list[str]:
        reply = self._channel.call('GET', '/traits?associated=true')
        return sorted(reply['traits'])

    def traits_not_in_use(self) -> list[str]:
        reply = self._channel.call('GET', '/traits?associated=false')
        return sorted(reply['traits'])

    def traits_starting(self, prefix: str) -> frozenset[str]:
        query = {'name': f'startswith:{prefix}'}
        reply = self._channel.call('GET', '/traits', query=query)
        return frozenset(reply['traits'])

    def candidates(self, query: dict[str, str | list[str]]) -> set[str]:
        """Return the providers in a request's allocation candidates."""
        reply = self._channel.call(
            'GET', '/allocation_candidates', query=query
        )
        found = reply['allocation_requests']
        return {uuid for each in found for uuid in each['allocations']}

    def is_claimed(self, node: str) -> bool:
        """Has the scheduler given this node to a server?"""
        return any(self.consumers(r.uuid) for r in self.providers(name=node))

    def consumers(self, uuid: str) -> list[str]:
        reply = errors.unless_missing(lambda: self._part(uuid, 'allocations'))
        return sorted(reply['allocations']) if reply else []

    def read(self, uuid: str, attribute: Attribute) -> frozenset[str] | None:
        reply = errors.unless_missing(lambda: self._part(uuid, attribute))
        return frozenset(reply[attribute]) if reply else None

    def hosts_vms(self, uuid: str) -> bool:
        reply = errors.unless_missing(lambda: self._part(uuid, 'inventories'))
        return bool(reply and {'VCPU', 'PCPU'} & reply['inventories'].keys())

    def project_of(self, instance: str) -> str | None:
        reply = self._channel.call('GET', f'/allocations/{instance}')
        project: str | None = reply.get('project_id')
        return project

    def create_trait(self, name: str) -> None:
        self._channel.despite_conflicts(
            lambda: self._client.request('PUT', f'/traits/{name}')
        )

    def delete_trait(self, name: str) -> None:
        errors.unless_missing(
            lambda: self._client.request('DELETE', f'/traits/{name}')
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
            body = self._part(uuid, attribute)
            return Versioned(frozenset(body[attribute]), body[_GENERATION])

        def attempt() -> None:
            old, generation = guesses.pop() if guesses else read()
            if (new := edit(old)) != old:
                json = {attribute: sorted(new), _GENERATION: generation}
                self._client.request('PUT', path, json=json)

        self._channel.despite_conflicts(attempt)

    def _part(self, uuid: str, name: str) -> Any:
        return self._channel.call('GET', f'/resource_providers/{uuid}/{name}')

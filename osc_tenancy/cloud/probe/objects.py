"""The temporary objects of one probe.

Each can be found again from the probe's name alone. So the same code removes
them after a success, after a lost reply, and after a killed run.
"""

import functools
import secrets
from typing import Any
import uuid

from osc_tenancy import errors
from osc_tenancy.cloud import transport
from osc_tenancy.cloud.login import Endpoint
from osc_tenancy.cloud.services import Services
from osc_tenancy.core.state.snapshot import Aggregate

_HEADERS = {
    'compute': {
        'X-OpenStack-Nova-API-Version': '2.53',
        'Accept-Language': 'en',
    },
    'placement': {'OpenStack-API-Version': 'placement 1.39'},
    'identity': {},
}
# A probe makes two requests. The rest is room for retries.
_QUOTA = 8
# Nova 34 asks Placement only for providers with this trait.
_OWNER_NOVA = 'OWNER_NOVA'


class Api:
    """Plain requests to one service, for what only a probe does there."""

    def __init__(self, service_type: str, endpoint: Endpoint) -> None:
        self._headers, self._endpoint = _HEADERS[service_type], endpoint

    def __call__(
        self, method: str, path: str, body: object = None, **query: str
    ) -> Any:
        channel, url = self._endpoint
        response = channel.request(
            path,
            method,
            endpoint_override=url,
            headers={'Accept': 'application/json', **self._headers},
            params=query,
            json=body,
        )
        if method == 'DELETE' or not response.content:
            return None
        return channel.decode(response, dict[str, Any])

    def delete(self, path: str) -> None:
        transport.unless_missing(lambda: self('DELETE', path))


class Objects:
    def __init__(self, services: Services, name: str) -> None:
        self.name, self._services, self._login = name, services, services.login
        self._keystone, self.nova, self._placement = (
            Api(each, self._login.endpoint(each))
            for each in ('identity', 'compute', 'placement')
        )
        self.decoy = str(uuid.uuid5(uuid.NAMESPACE_URL, name))
        self._resource_class = f'CUSTOM_{name.upper().replace("-", "_")}'
        self.aggregate: Aggregate | None = None

    def make_aggregate(self) -> Aggregate:
        self.aggregate = self._services.nova.create(self.name)
        return self.aggregate

    def make_project(self) -> str:
        body = {
            'name': self.name,
            'domain_id': self._login.token.project_domain_id,
            'description': 'Made by "openstack tenancy probe", for seconds.',
        }
        made = self._keystone('POST', '/projects', {'project': body})
        return str(made['project']['id'])

    def make_member(self, project: str) -> Api:
        """Return Nova as a member of the project sees it."""
        # Bare metal clouds often give a new project no quota at all.
        quota = dict.fromkeys(('instances', 'cores', 'ram'), _QUOTA)
        self.nova('PUT', f'/os-quota-sets/{project}', {'quota_set': quota})
        nova = self._as_ourselves(project) or self._as_a_new_user(project)
        return Api('compute', nova)

    def _as_ourselves(self, project: str) -> Endpoint | None:
        if not self._login.can_be_rescoped:
            return None
        self._admit(self._services.user.id, project)
        auth = self._login.rescoped(project_id=project)
        try:
            nova = self._login.endpoint('compute', auth)
            nova.channel.log_in()
        except errors.ServiceError as error:
            # Keystone's answer with [token]allow_rescope_scoped_token = False.
            if error.status != 403:
                raise
            return None
        return nova

    def _as_a_new_user(self, project: str) -> Endpoint:
        # The ending is for sites that demand each kind of character.
        password = secrets.token_urlsafe(24) + 'aA1!'
        body = {
            'name': self.name,
            'domain_id': self._login.token.project_domain_id,
            'password': password,
            'options': {'ignore_change_password_upon_first_use': True},
        }
        user = self._keystone('POST', '/users', {'user': body})['user']['id']
        self._admit(user, project)
        auth = self._login.with_password(user, password, project)
        return self._login.endpoint('compute', auth)

    def _admit(self, user: str, project: str) -> None:
        roles = self._keystone('GET', '/roles', name='member')['roles']
        if not roles:
            raise errors.Inconclusive('Keystone has no role called member')
        for role in roles:
            self._keystone(
                'PUT', f'/projects/{project}/users/{user}/roles/{role["id"]}'
            )

    def make_decoy(self, member_of: set[str]) -> None:
        """Make a provider that is no compute node, so nothing can be built."""
        placement, path = self._placement, f'/resource_providers/{self.decoy}'
        placement('PUT', f'/resource_classes/{self._resource_class}')
        placement(
            'POST',
            '/resource_providers',
            {'uuid': self.decoy, 'name': self.name},
        )
        placement(
            'PUT',
            f'{path}/inventories',
            {
                'resource_provider_generation': 0,
                'inventories': {self._resource_class: {'total': 1}},
            },
        )
        known = placement('GET', '/traits', name=f'in:{_OWNER_NOVA}')['traits']
        update = functools.partial(self._services.placement.update, self.decoy)
        if known:
            update('traits', lambda _: frozenset(known))
        if member_of:
            update('aggregates', lambda _: frozenset(member_of))

    def make_flavor(self, project: str) -> None:
        """Make a flavor that only the decoy fits."""
        path = f'/flavors/{self.name}'
        body = {
            'id': self.name,
            'name': self.name,
            'vcpus': 1,
            'ram': 1,
            'disk': 0,
        }
        self.nova(
            'POST',
            '/flavors',
            {'flavor': body | {'os-flavor-access:is_public': False}},
        )
        specs = {
            f'resources:{self._resource_class}': '1',
            **{
                f'resources:{each}': '0'
                for each in ('VCPU', 'MEMORY_MB', 'DISK_GB')
            },
        }
        reply = self.nova(
            'POST', f'{path}/os-extra_specs', {'extra_specs': specs}
        )
        if reply != {'extra_specs': specs}:
            raise errors.Inconclusive(
                "Nova did not keep the flavor's extra specs"
            )
        # Until now it would have fitted any VM host, so access comes last.
        self.nova(
            'POST', f'{path}/action', {'addTenantAccess': {'tenant': project}}
        )

    def decoy_is_on_offer(self) -> bool:
        rows = self._services.placement.providers(
            resources=f'{self._resource_class}:1'
        )
        return [row.uuid for row in rows] == [self.decoy]

    def remove(self) -> None:
        """Remove what exists, in the reverse of the order it is made in.

        A failure stops this, and leaves the aggregate, by which a later probe
        knows of the rest.
        """
        for found in self._keystone('GET', '/projects', name=self.name)[
            'projects'
        ]:
            self._remove_with(found['id'])
        nova = self._services.nova
        for aggregate in (
            [self.aggregate] if self.aggregate else nova.aggregates()
        ):
            if aggregate.name == self.name:
                nova.delete(aggregate.id)

    def _some_servers(self, project: str) -> set[str]:
        listed = self.nova(
            'GET', '/servers', all_tenants='1', project_id=project
        )
        # Nova ignores the filter if policy forbids it, so check the name too.
        return {s['id'] for s in listed['servers'] if s['name'] == self.name}

    def _remove_with(self, project: str) -> None:
        # Each retry of a request can make a server, so a page may lack some.
        deleted: set[str] = set()
        while more := self._some_servers(project) - deleted:
            for server in more:
                self.nova.delete(f'/servers/{server}')
            deleted |= more
        self.nova.delete(f'/flavors/{self.name}')
        self._placement.delete(f'/resource_providers/{self.decoy}')
        self._placement.delete(f'/resource_classes/{self._resource_class}')
        self.nova.delete(f'/os-quota-sets/{project}')
        domain = self._login.token.project_domain_id or ''
        for user in self._keystone(
            'GET', '/users', name=self.name, domain_id=domain
        )['users']:
            self._keystone.delete(f'/users/{user["id"]}')
        self._keystone.delete(f'/projects/{project}')

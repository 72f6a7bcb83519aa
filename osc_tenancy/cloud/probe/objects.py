"""The temporary objects of one check, light or full.

Each can be found again from the check's name alone. So the same code removes
them after a success, after a lost reply, and after a killed run.
"""

from collections.abc import Callable
import functools
import secrets
import uuid

from osc_tenancy import errors
from osc_tenancy.cloud import transport
from osc_tenancy.cloud.services import Services
from osc_tenancy.core.state import aggregates
from osc_tenancy.core.state.snapshot import Aggregate

#: It is always the same, so that a site with unified limits can register it.
RESOURCE_CLASS = 'CUSTOM_TENANCY_PROBE'
# One server at a time, and room for retries. With only this many MiB of RAM,
# a project that a killed probe leaves can boot no real flavor.
_QUOTA = 8
_LIMITS = 'servers', f'class:{RESOURCE_CLASS}'
# Nova 34 asks Placement only for providers with this trait.
_OWNER_NOVA = 'OWNER_NOVA'


class Objects:
    def __init__(self, services: Services, name: str) -> None:
        self.name, self._services, self._login = name, services, services.login
        self._keystone = self._login.channel(transport.KEYSTONE)
        self.nova = self._login.channel(transport.NOVA)
        self._placement = self._login.channel(transport.PLACEMENT)
        self.decoy = str(uuid.uuid5(uuid.NAMESPACE_URL, name))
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
        made = self._keystone.call('POST', '/projects', {'project': body})
        return str(made['project']['id'])

    def name_in_aggregate(self, project: str | None) -> None:
        """Confine the project to an aggregate with no machine, or free it."""
        assert self.aggregate, 'the aggregate is made first'
        keys = {aggregates.TENANT_KEY: project}
        self._services.nova.set_keys(self.aggregate.id, keys)

    def make_member(self, project: str) -> transport.Channel:
        """Return Nova as a member of the project sees it."""
        # Bare metal clouds often give a new project no quota at all. Where
        # policy forbids raising it, the default may still be enough.
        _unless_forbidden(lambda: self._raise_quota(project))
        _unless_forbidden(lambda: self._raise_unified_limits(project))
        return self._as_ourselves(project) or self._as_a_new_user(project)

    def _raise_quota(self, project: str) -> None:
        path = f'/os-quota-sets/{project}'
        # Nova keeps a deleted project's quota, so set none that must stay.
        self.nova.call('DELETE', path)
        quota = dict.fromkeys(('instances', 'cores', 'ram'), _QUOTA)
        self.nova.call('PUT', path, {'quota_set': quota})

    def _raise_unified_limits(self, project: str) -> None:
        """Keystone deletes a project's limits with the project."""
        listed = self._keystone.call('GET', '/registered_limits')
        limits = [
            {
                'project_id': project,
                'resource_limit': _QUOTA,
                **{
                    field: each[field]
                    for field in ('service_id', 'region_id', 'resource_name')
                },
            }
            for each in listed['registered_limits']
            if each['resource_name'] in _LIMITS and not each['default_limit']
        ]
        if limits:
            self._keystone.call('POST', '/limits', {'limits': limits})

    def _as_ourselves(self, project: str) -> transport.Channel | None:
        if not self._login.can_be_rescoped:
            return None
        self._admit(self._services.user.id, project)
        auth = self._login.rescoped(project_id=project)
        try:
            nova = self._login.channel(transport.NOVA, auth)
            nova.log_in()
        except errors.ServiceError as error:
            # Keystone's answer with [token]allow_rescope_scoped_token = False.
            if error.status != 403:
                raise
            return None
        return nova

    def _as_a_new_user(self, project: str) -> transport.Channel:
        # The ending is for sites that demand each kind of character.
        password = secrets.token_urlsafe(24) + 'aA1!'
        body = {
            'name': self.name,
            'password': password,
            'options': {'ignore_change_password_upon_first_use': True},
        }
        for domain in self._user_domains:
            create = functools.partial(
                self._keystone.call,
                'POST',
                '/users',
                {'user': body | {'domain_id': domain}},
            )
            if made := _unless_forbidden(create):
                user = made['user']['id']
                self._admit(user, project)
                auth = self._login.with_password(user, password, project)
                return self._login.channel(transport.NOVA, auth)
        raise errors.Inconclusive(
            'this login cannot be rescoped to the temporary project, and '
            'Keystone refuses to make a temporary user, as it does where '
            'users are in LDAP. Run "openstack tenancy probe" twice a day '
            'with a password login, which needs no such user'
        )

    @property
    def _user_domains(self) -> list[str]:
        """A domain in LDAP takes no new user. The default one seldom is."""
        own = self._login.token.project_domain_id or 'default'
        return [*dict.fromkeys([own, 'default'])]

    def _admit(self, user: str, project: str) -> None:
        query = {'name': 'member'}
        roles = self._keystone.call('GET', '/roles', query=query)['roles']
        if not roles:
            raise errors.Inconclusive('Keystone has no role called member')
        for role in roles:
            self._keystone.call(
                'PUT', f'/projects/{project}/users/{user}/roles/{role["id"]}'
            )

    def make_decoy(self, member_of: set[str]) -> None:
        """Make a provider that is no compute node, so nothing can be built."""
        placement, path = self._placement, f'/resource_providers/{self.decoy}'
        placement.call('PUT', f'/resource_classes/{RESOURCE_CLASS}')
        placement.call(
            'POST',
            '/resource_providers',
            {'uuid': self.decoy, 'name': self.name},
        )
        placement.call(
            'PUT',
            f'{path}/inventories',
            {
                'resource_provider_generation': 0,
                'inventories': {RESOURCE_CLASS: {'total': 1}},
            },
        )
        query = {'name': f'in:{_OWNER_NOVA}'}
        known = placement.call('GET', '/traits', query=query)['traits']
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
        self.nova.call(
            'POST',
            '/flavors',
            {'flavor': body | {'os-flavor-access:is_public': False}},
        )
        specs = {
            f'resources:{RESOURCE_CLASS}': '1',
            **{
                f'resources:{each}': '0'
                for each in ('VCPU', 'MEMORY_MB', 'DISK_GB')
            },
        }
        reply = self.nova.call(
            'POST', f'{path}/os-extra_specs', {'extra_specs': specs}
        )
        if reply != {'extra_specs': specs}:
            raise errors.Inconclusive(
                "Nova did not keep the flavor's extra specs"
            )
        # Until now it would have fitted any VM host, so access comes last.
        self.nova.call(
            'POST', f'{path}/action', {'addTenantAccess': {'tenant': project}}
        )

    def decoy_is_on_offer(self) -> bool:
        rows = self._services.placement.providers(
            resources=f'{RESOURCE_CLASS}:1'
        )
        return [row.uuid for row in rows] == [self.decoy]

    def remove(self) -> None:
        """Remove what exists, in the reverse of the order it is made in.

        A failure stops this, and leaves the aggregate, by which a later check
        knows of the rest.
        """
        nova = self._services.nova
        self.aggregate = self.aggregate or next(
            (each for each in nova.aggregates() if each.name == self.name),
            None,
        )
        if not self.aggregate:
            return
        query = {'name': self.name}
        found = self._keystone.call('GET', '/projects', query=query)[
            'projects'
        ]
        try:
            self._remove_the_request()
            for project in found:
                self._remove_project(project['id'])
        except errors.TenancyError:
            # In no aggregate, the project would reach every node.
            for project in found:
                self.name_in_aggregate(project['id'])
            raise
        nova.delete(self.aggregate.id)

    def _some_servers(self) -> set[str]:
        query = {'all_tenants': '1', 'name': self.name}
        listed = self.nova.call('GET', '/servers', query=query)
        # To Nova the name is a pattern, which other names could contain.
        return {s['id'] for s in listed['servers'] if s['name'] == self.name}

    def _remove_the_request(self) -> None:
        # Each retry of a request can make a server, so a page may lack some.
        deleted: set[str] = set()
        while more := self._some_servers() - deleted:
            for server in more:
                delete(self.nova, f'/servers/{server}')
            deleted |= more
        delete(self.nova, f'/flavors/{self.name}')
        delete(self._placement, f'/resource_providers/{self.decoy}')
        listed = self._placement.call('GET', '/resource_classes')
        for each in listed['resource_classes']:
            # Before release 0.4.0, each probe had a class of its own.
            if each['name'] in (RESOURCE_CLASS, _as_a_class(self.name)):
                delete(self._placement, f'/resource_classes/{each["name"]}')

    def _remove_project(self, project: str) -> None:
        _unless_forbidden(
            lambda: self.nova.call('DELETE', f'/os-quota-sets/{project}')
        )
        for domain in self._user_domains:
            query = {'name': self.name, 'domain_id': domain}
            listed = self._keystone.call('GET', '/users', query=query)
            for user in listed['users']:
                delete(self._keystone, f'/users/{user["id"]}')
        delete(self._keystone, f'/projects/{project}')


def delete(channel: transport.Channel, path: str) -> None:
    """Delete an object, which may not exist."""
    try:
        errors.unless_missing(lambda: channel.call('DELETE', path))
    except errors.ServiceError as error:
        # Policy is checked first, even for what was never made.
        if error.status != 403 or errors.unless_missing(
            lambda: channel.call('GET', path)
        ):
            raise


def _as_a_class(name: str) -> str:
    return f'CUSTOM_{name.upper().replace("-", "_")}'


def _unless_forbidden[T](action: Callable[[], T]) -> T | None:
    try:
        return action()
    except errors.ServiceError as error:
        if error.status == 403:
            return None
        raise

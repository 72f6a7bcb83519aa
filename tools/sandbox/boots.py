"""Boot real servers, as the members of a project would."""

from collections import abc
import functools
import time
import typing

from keystoneauth1 import adapter
import yaml

from tools.sandbox import config, errors, identities, stock

type Json = dict[str, typing.Any]

# The first to let an admin ask for a host and still have it checked.
_REQUESTED_HOST = '2.74'
_PATIENCE = 120


class Boots(identities.Identities):
    """Servers that go through Nova's API, conductor and scheduler."""

    def member_cloud(self, project: str) -> dict[str, str]:
        """Return the environment that logs in as a member of a project."""
        name = f'member-{project}'
        config_file = yaml.safe_load(self.clouds_yaml.read_text())
        config_file['clouds'][name] = {
            'auth': config.credentials(
                self.urls['identity'], self._login(project, 'member')
            ),
            'region_name': config.REGION,
        }
        path = self.home / f'{name}.yaml'
        path.write_text(yaml.safe_dump(config_file))
        return {'OS_CLIENT_CONFIG_FILE': str(path), 'OS_CLOUD': name}

    def boot(
        self,
        project: str,
        flavor: str = 'metal',
        *,
        role: str = 'member',
        hints: abc.Mapping[str, object] | None = None,
        **request: object,
    ) -> Json:
        """Create a server, and return it once it is ACTIVE or in ERROR.

        :param role: What the user who asks is in the project.
        :param request: More fields for ``POST /servers``.
        """
        self.load_boot_services()
        server = {
            'name': 'server',
            'flavorRef': flavor,
            'imageRef': stock.IMAGE,
            'networks': 'none',
            **request,
        }
        reply = self._nova_as(project, role).post(
            '/servers',
            json={'server': server, 'os:scheduler_hints': dict(hints or {})},
            microversion=_REQUESTED_HOST,
        )
        return self.settled(reply.json()['server']['id'])

    def rebuild(self, server: Json) -> Json:
        """Rebuild a server as a member of its project, and return it."""
        self._nova_as(server['tenant_id'], 'member').post(
            f'/servers/{server["id"]}/action',
            json={'rebuild': {'imageRef': stock.IMAGE}},
        )
        return self.settled(server['id'])

    def delete_server(self, server: Json) -> None:
        """Delete a server, and wait until its node can take another."""
        path = f'/servers/{server["id"]}'
        self.nova.delete(path)

        def gone() -> bool:
            if self.nova.get(path, raise_exc=False).status_code != 404:
                return False
            held = self.placement.get(f'/allocations/{server["id"]}')
            return not held.json()['allocations']

        self._await_builds()
        self._wait_for(gone, f'server {server["id"]} to be deleted')
        if server['OS-EXT-SRV-ATTR:host'] in self.ironic_hosts:
            # A node stays reserved in Placement until it is next reported.
            self._control('compute', 'periodic')

    def provider_of(self, server: Json) -> str | None:
        """Return the node, or the VM host's provider, that a server is on."""
        if server['OS-EXT-SRV-ATTR:host'] == self.vm_host:
            return self.vm_provider
        node: str | None = server['OS-EXT-SRV-ATTR:hypervisor_hostname']
        return node

    def create_routed_network(self, name: str, host: str) -> tuple[str, str]:
        """Make a network that only this host is wired to.

        Return its ID and its segment's, once Neutron has told Nova and
        Placement. ``reset`` leaves networks, so delete it afterwards.
        """
        network = self._create_in_neutron(
            'network',
            name=name,
            shared=True,
            **{
                'provider:network_type': 'flat',
                'provider:physical_network': name,
            },
        )
        found = self._neutron.get('/segments', params={'network_id': network})
        segment = found.json()['segments'][0]['id']
        self._control('network', 'connect', host=host, segment=segment)
        self._create_in_neutron(
            'subnet',
            network_id=network,
            segment_id=segment,
            ip_version=4,
            cidr='192.0.2.0/24',
            enable_dhcp=False,
        )
        path = f'/resource_providers/{segment}/inventories/IPV4_ADDRESS'
        self._wait_for(
            lambda: self.placement.get(path, raise_exc=False).ok,
            f'Neutron to report segment {segment}',
        )
        return network, segment

    def delete_routed_network(self, network: str, segment: str) -> None:
        """Delete a network, if it exists, and wait for its provider to go."""
        self._neutron.delete(f'/networks/{network}', raise_exc=False)
        path = f'/resource_providers/{segment}'
        self._wait_for(
            lambda: not self.placement.get(path, raise_exc=False).ok,
            f'Neutron to withdraw segment {segment}',
        )

    @functools.cached_property
    def _neutron(self) -> adapter.Adapter:
        self.load_boot_services()
        return adapter.Adapter(
            self.nova.session,
            endpoint_override=f'{self._catalog["network"]}/v2.0',
            raise_exc=True,
        )

    def _create_in_neutron(self, kind: str, **fields: object) -> str:
        reply = self._neutron.post(f'/{kind}s', json={kind: fields})
        return str(reply.json()[kind]['id'])

    def settled(self, uuid: str) -> Json:
        """Return a server once it is ACTIVE or in ERROR."""

        def settled() -> Json | None:
            server: Json = self.nova.get(f'/servers/{uuid}').json()['server']
            if server['OS-EXT-STS:task_state']:
                return None
            # Nova records the fault a moment after the status.
            done = server['status'] == 'ACTIVE' or 'fault' in server
            return server if done else None

        self._await_builds()
        return self._wait_for(settled, f'server {uuid} to be built')

    def _await_builds(self) -> None:
        """Wait until Nova is done with each server, whoever asked for it.

        This polls the databases, since polling the API slows the build down.
        """

        def idle() -> bool:
            return not self.db.execute(
                'nova_api', 'SELECT id FROM build_requests'
            ) and not self.db.execute(
                'nova',
                'SELECT id FROM instances WHERE deleted = 0'
                " AND (task_state IS NOT NULL OR vm_state = 'building')",
            )

        self._wait_for(idle, 'Nova to finish with its servers')

    def _nova_as(self, project: str, role: str) -> adapter.Adapter:
        return self.client('compute', self._login(project, role))

    def _login(self, project: str, role: str) -> dict[str, str]:
        """Return the login of a user with this one role, made on first use."""
        name = f'{role}-{project}'
        found = self.keystone.get('/users', params={'name': name})
        if not found.json()['users']:
            self.create_user(name, config.PASSWORD, {project: role})
        return {'username': name, 'project_id': project}

    def _wait_for[T](self, check: abc.Callable[[], T | None], what: str) -> T:
        deadline = time.monotonic() + _PATIENCE
        while not (result := check()):
            self._supervisor.require_running()
            if time.monotonic() > deadline:
                raise errors.SandboxError(f'Gave up waiting for {what}.')
            time.sleep(0.05)
        return result

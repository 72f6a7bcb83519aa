"""Build a cloud in the sandbox, and ask Nova's scheduler about it."""

from collections import abc
import contextlib
import time
import typing

from oslo_utils import uuidutils

from tools.sandbox import boots, errors, saved, stock, wipe

type Json = dict[str, typing.Any]


class Sandbox(boots.Boots):
    """The running services, with shortcuts for what tests do to them."""

    def save(self) -> saved.Cloud:
        """Return the projects, nodes, providers and aggregates."""
        return saved.save(self.db)

    def reset(self, to: saved.Cloud | None = None) -> None:
        """Go back to a saved cloud, or to the empty one of ``start``."""
        self._await_builds()
        for (user,) in self.db.execute(
            'keystone', 'SELECT id FROM user WHERE id != ?', self.admin_user
        ):
            self.keystone.delete(f'/users/{user}')
        wipe.projects(self.db, self.admin_project)
        wipe.servers(self.db)
        wipe.quotas(self.db)
        wipe.flavors(self.db)
        stock.add_flavors(self.db)
        wipe.nodes(self.db)
        wipe.aggregates(self.db)
        wipe.compute_nodes(self.db, keep=self.vm_provider)
        wipe.providers(self.db)
        saved.restore(self.db, to or {})
        self.fail_scheduler_queries()
        self._control('identity', 'forget')
        self._control('compute', 'forget')
        self.configure_scheduler('prefilter')

    # Ironic

    def enrol(
        self,
        name: str,
        owner: str | None = None,
        lessee: str | None = None,
        traits: abc.Iterable[str] = (),
        host: str | None = None,
        uuid: str | None = None,
        parent: str | None = None,
    ) -> str:
        """Add an available node. It has no provider until ``periodic``."""
        fields = {
            'name': name,
            'owner': owner,
            'lessee': lessee,
            'driver': 'fake-hardware',
            'resource_class': 'baremetal',
            'properties': {'cpu_arch': 'x86_64'},
            'conductor_group': host or self.ironic_hosts[0],
            'uuid': uuid or uuidutils.generate_uuid(),
        }
        node = str(self.ironic.post('/v1/nodes', json=fields).json()['uuid'])
        if listed := list(traits):
            self.ironic.put(
                f'/v1/nodes/{node}/traits', json={'traits': listed}
            )
        # Making a node available through the API takes several asynchronous
        # steps, so write the result straight to the database.
        self._set_column(node, 'power_state', 'power off')
        self._set_column(node, 'provision_state', 'available')
        if parent:
            self._set_column(node, 'parent_node', parent)
        return node

    def set_state(self, node: str, state: str) -> None:
        """Leave a node in a state on its way to available, or in that."""
        target = None if state == 'available' else 'available'
        self._set_column(node, 'provision_state', state)
        self._set_column(node, 'target_provision_state', target)

    def update_node(self, node: str, /, **fields: object) -> None:
        """Set fields of a node; None removes one."""
        patch = [
            {'op': 'remove', 'path': f'/{name}'}
            if value is None
            else {'op': 'add', 'path': f'/{name}', 'value': value}
            for name, value in fields.items()
        ]
        self.ironic.patch(f'/v1/nodes/{node}', json=patch)

    def delete_node(self, node: str) -> None:
        # Ironic deletes a node in any state once it is in maintenance.
        self._set_column(node, 'maintenance', True)
        self.ironic.delete(f'/v1/nodes/{node}')

    def node_traits(self, node: str) -> set[str]:
        reply = self.ironic.get(f'/v1/nodes/{node}/traits')
        return set(reply.json()['traits'])

    def deploy(
        self,
        node: str,
        project: str,
        traits: abc.Iterable[str] = (),
        record_project: bool = True,
        instance: str | None = None,
    ) -> str:
        """Put an instance on a node as Nova would, and return its UUID."""
        instance = instance or uuidutils.generate_uuid()
        self._allocate(node, instance, project)
        info: Json = {'project_id': project} if record_project else {}
        if listed := list(traits):
            info['traits'] = listed
        self.update_node(node, instance_uuid=instance, instance_info=info)
        if record_project and self.release == 'zed':
            self._deploy_as(project, node)
        else:
            self._provision(self.ironic, node, 'active', 'active')
        return instance

    def undeploy(self, node: str) -> None:
        instance = self.ironic.get(f'/v1/nodes/{node}').json()['instance_uuid']
        self._provision(self.ironic, node, 'deleted', 'available')
        self.placement.delete(f'/allocations/{instance}')

    def mark_lessee_automatic(self, node: str) -> None:
        """Set the automatic_lessee flag that a rejected deployment leaves."""
        self._set_column(
            node, 'driver_internal_info', '{"automatic_lessee": true}'
        )

    def lock_node(self, node: str) -> None:
        self._set_column(node, 'reservation', 'another-conductor')

    def unlock_node(self, node: str) -> None:
        self._set_column(node, 'reservation', None)

    @contextlib.contextmanager
    def without_conductor(self) -> abc.Iterator[None]:
        self._set_conductor_online(False)
        try:
            yield
        finally:
            self._set_conductor_online(True)

    def _set_conductor_online(self, online: bool) -> None:
        self.db.execute('ironic', 'UPDATE conductors SET online = ?', online)
        self._control('baremetal', 'forget')

    def _set_column(self, node: str, column: str, value: object) -> None:
        statement = f'UPDATE nodes SET {column} = ? WHERE uuid = ?'
        self.db.execute('ironic', statement, value, node)

    def _allocate(self, node: str, instance: str, project: str) -> None:
        reply = self.placement.get(f'/resource_providers?uuid={node}')
        if not reply.json()['resource_providers']:
            self.periodic()
        self.placement.put(
            f'/allocations/{instance}',
            json={
                'allocations': {node: {'resources': {'CUSTOM_BAREMETAL': 1}}},
                'consumer_generation': None,
                'consumer_type': 'INSTANCE',
                'project_id': project,
                'user_id': self.admin_user,
            },
        )

    def _deploy_as(self, project: str, node: str) -> None:
        """Deploy as the project, since Zed takes the lessee from the token."""
        grant = self._grant(f'/projects/{project}', self.admin_user, 'admin')
        self.keystone.put(grant)
        ironic = self.client('baremetal', {'project_id': project})
        self._provision(ironic, node, 'active', 'active')

    def _provision(
        self, ironic: typing.Any, node: str, verb: str, goal: str
    ) -> None:
        ironic.put(f'/v1/nodes/{node}/states/provision', json={'target': verb})
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            state = self.ironic.get(
                f'/v1/nodes/{node}?fields=provision_state,reservation,last_error'
            ).json()
            if state['provision_state'] == goal and not state['reservation']:
                return
            if state['last_error']:
                break
            time.sleep(0.02)
        raise errors.SandboxError(f'{node} did not become {goal}: {state}')

    # Nova's aggregates

    def create_aggregate(
        self,
        name: str,
        metadata: abc.Mapping[str, str] | None = None,
        hosts: abc.Iterable[str] = (),
        providers: abc.Iterable[str] = (),
    ) -> Json:
        body = {'aggregate': {'name': name}}
        reply = self.nova.post('/os-aggregates', json=body)
        action = f'/os-aggregates/{reply.json()["aggregate"]["id"]}/action'
        if metadata:
            reply = self.nova.post(
                action, json={'set_metadata': {'metadata': dict(metadata)}}
            )
        for host in hosts:
            reply = self.nova.post(action, json={'add_host': {'host': host}})
        aggregate: Json = reply.json()['aggregate']
        for provider in providers:
            joined = self.provider_aggregates(provider) | {aggregate['uuid']}
            self.set_provider_aggregates(provider, joined)
        return aggregate

    def aggregates(self) -> list[Json]:
        return list(self.nova.get('/os-aggregates').json()['aggregates'])

    # Placement

    def provider_aggregates(self, provider: str) -> set[str]:
        return self._get_set(provider, 'aggregates')

    def set_provider_aggregates(
        self, provider: str, aggregates: abc.Iterable[str]
    ) -> None:
        self._put_set(provider, 'aggregates', set(aggregates))

    def provider_traits(self, provider: str) -> set[str]:
        return self._get_set(provider, 'traits')

    def set_provider_traits(
        self, provider: str, traits: abc.Iterable[str]
    ) -> None:
        wanted = set(traits)
        for trait in wanted - self.provider_traits(provider):
            if trait.startswith('CUSTOM_'):
                self.placement.put(f'/traits/{trait}')
        self._put_set(provider, 'traits', wanted)

    def _get_set(self, provider: str, kind: str) -> set[str]:
        reply = self.placement.get(f'/resource_providers/{provider}/{kind}')
        return set(reply.json()[kind])

    def _put_set(self, provider: str, kind: str, values: set[str]) -> None:
        path = f'/resource_providers/{provider}/{kind}'
        # The reply carries the generation that the write must quote.
        current = self.placement.get(path).json()
        self.placement.put(path, json=current | {kind: sorted(values)})

    # nova-compute and nova-scheduler

    def periodic(self) -> None:
        """Have each Ironic nova-compute report its nodes to Placement."""
        self._control('compute', 'periodic')

    def configure_scheduler(
        self,
        *modes: str,
        options: abc.Mapping[str, abc.Mapping[str, object]] | None = None,
    ) -> None:
        """Enforce just these modes, and override just these Nova options."""
        self._control(
            'compute', 'configure', modes=modes, options=options or {}
        )

    def fail_scheduler_queries(self, *pattern: bool) -> None:
        """Say which of the scheduler's next queries Placement fails."""
        self._control('placement', 'fail_queries', pattern=pattern)

    def reachable(
        self, project: str, traits: abc.Iterable[str] = ()
    ) -> set[str]:
        """Return the providers that the scheduler could pick for a project."""
        return self.reachable_by_project([project], traits)[project]

    def reachable_by_project(
        self, projects: abc.Iterable[str], traits: abc.Iterable[str] = ()
    ) -> dict[str, set[str]]:
        found = self._control(
            'compute', 'reachable', projects=[*projects], traits=[*traits]
        )
        return {project: set(uuids) for project, uuids in found.items()}

    def fitting(self, project: str, flavor: str) -> set[str]:
        """Return the providers that the scheduler could pick for a flavor."""
        return set(
            self._control('compute', 'fitting', project=project, flavor=flavor)
        )

    def select(
        self,
        project: str,
        baremetal: bool = True,
        node: str | None = None,
        force: bool = False,
    ) -> str | None:
        """Return the provider that the scheduler picks, if it finds one."""
        chosen: str | None = self._control(
            'compute',
            'select',
            project=project,
            baremetal=baremetal,
            node=node,
            force=force,
        )
        return chosen

    def report_instances(self) -> None:
        """Act as if instances were tracked, until the next configuration."""
        self._control('compute', 'report_instances')

    def time_request(
        self, project: str, traits: abc.Iterable[str] = ()
    ) -> tuple[str, float]:
        """Return the node that the scheduler picks, and the seconds taken."""
        node, seconds = self._control(
            'compute', 'time_request', project=project, traits=list(traits)
        )
        return node, seconds

    def run_owner_filter(
        self,
        project: str,
        nodes: list[str],
        times: int,
        fork: bool = False,
        spec: Json | None = None,
    ) -> list[Json]:
        """Run a new NodeOwnerFilter; return each run's nodes and duration."""
        return list(
            self._control(
                'compute',
                'owner_filter',
                project=project,
                nodes=nodes,
                times=times,
                fork=fork,
                fields=spec or {},
            )
        )

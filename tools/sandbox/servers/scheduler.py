"""Nova's real scheduler, which boots reach over RPC and tests ask directly."""

import importlib
import threading
import time
import typing
import uuid

from nova import conf, context, exception, objects, service
from nova.scheduler import host_manager, manager, request_filter, utils
import oslo_messaging

CONF = conf.CONF

_MODES = {'prefilter', 'prefilter-required', 'host-filter', 'owner-filter'}
_FILTER_MODULE = 'osc_tenancy.scheduler'
_BARE_METAL = {
    'resources:CUSTOM_BAREMETAL': '1',
    'resources:VCPU': '0',
    'resources:MEMORY_MB': '0',
    'resources:DISK_GB': '0',
}


class Manager(manager.SchedulerManager):
    """A scheduler that is never behind on the aggregates.

    The API announces aggregate changes by RPC casts, which could arrive out of
    order or after a test's next request. So this one reads them each time.
    """

    # Held while the aggregates or the options are read or replaced.
    lock = threading.RLock()

    def select_destinations(self, *args: object, **kwargs: object) -> object:
        with self.lock:
            self.reload_aggregates()
            return super().select_destinations(*args, **kwargs)

    def reload_aggregates(self) -> None:
        self.host_manager.aggs_by_id.clear()
        self.host_manager.host_aggregates_map.clear()
        self.host_manager._init_aggregates()

    def update_aggregates(self, ctxt: object, aggregates: object) -> None:
        pass

    def delete_aggregate(self, ctxt: object, aggregate: object) -> None:
        pass


class Scheduler:
    def __init__(self) -> None:
        self._overridden: list[tuple[str, str | None]] = []
        self._manager: typing.Any = None

    def serve(self) -> None:
        """Start nova-scheduler, and use its manager from now on."""
        scheduler = service.Service.create(
            binary='nova-scheduler',
            topic='scheduler',
            manager=f'{__name__}.Manager',
            periodic_enable=False,
        )
        scheduler.start()
        self._manager = scheduler.manager

    def configure(
        self, modes: list[str], options: dict[str, dict[str, object]]
    ) -> None:
        """Replace the filters, as a restart with a new nova.conf would."""
        if unknown := set(modes) - _MODES:
            raise ValueError(f'Unknown scheduler modes: {sorted(unknown)}')
        with Manager.lock:
            self._override(modes, options)
            if self._manager:
                self._manager.host_manager = host_manager.HostManager()
            else:
                self._manager = Manager()

    def _override(
        self, modes: list[str], options: dict[str, dict[str, object]]
    ) -> None:
        while self._overridden:
            CONF.clear_override(*self._overridden.pop())
        if 'owner-filter' in modes or 'tenancy' in options:
            # This registers the filter's options.
            importlib.import_module(f'{_FILTER_MODULE}.owner_filter')
        for settings in (_options_for(set(modes)), options):
            for section, values in settings.items():
                group = None if section == 'DEFAULT' else section
                for name, value in values.items():
                    CONF.set_override(name, value, group)
                    self._overridden.append((name, group))

    def reachable(
        self, projects: list[str], traits: list[str]
    ) -> dict[str, list[str]]:
        required = _requiring(traits)
        with Manager.lock:
            self._manager.reload_aggregates()
            return {
                project: self._candidates(_request(project, required))
                + self._candidates(_request(project, required | _BARE_METAL))
                for project in projects
            }

    def fitting(self, project: str, flavor: str) -> list[str]:
        admin = context.get_admin_context()
        found = objects.Flavor.get_by_flavor_id(admin, flavor)
        spec = _request_for(project, found)
        # Nova's API does this for a request that names no zone.
        spec.availability_zone = CONF.default_schedule_zone
        with Manager.lock:
            self._manager.reload_aggregates()
            return self._candidates(spec)

    def select(
        self, project: str, baremetal: bool, node: str | None, force: bool
    ) -> str | None:
        admin = context.get_admin_context()
        spec = _request(project, _BARE_METAL if baremetal else {})
        if node:
            target = objects.ComputeNode.get_by_uuid(admin, node)
            if force:
                spec.force_nodes = [target.hypervisor_hostname]
            else:
                spec.requested_destination = objects.Destination(
                    host=target.host, node=target.hypervisor_hostname
                )
        try:
            ((selection,),) = self._manager.select_destinations(
                admin,
                spec_obj=spec,
                instance_uuids=[spec.instance_uuid],
                return_objects=True,
            )
        except oslo_messaging.ExpectedException:
            # The RPC decorator wraps NoValidHost in this exception.
            return None
        self._manager.placement_client.delete_allocation_for_instance(
            admin, spec.instance_uuid, force=True
        )
        return str(selection.compute_node_uuid)

    def report_instances(self) -> None:
        """Do as each idle nova-compute does with track_instance_changes."""
        admin = context.get_admin_context()
        for each in objects.ServiceList.get_by_binary(admin, 'nova-compute'):
            # The scheduler trusts its list once a second report agrees.
            for _ in range(2):
                self._manager.sync_instance_info(admin, each.host, [])

    def time_request(
        self, project: str, traits: list[str]
    ) -> tuple[str, float]:
        """Return the node picked, and how long Nova's own code took."""
        admin = context.get_admin_context()
        spec = _request(project, _requiring(traits) | _BARE_METAL)
        started = time.perf_counter()
        ((selection, *_alternates),) = (
            manager.SchedulerManager.select_destinations(
                self._manager,
                admin,
                spec_obj=spec,
                instance_uuids=[spec.instance_uuid],
                return_objects=True,
                return_alternates=True,
            )
        )
        seconds = time.perf_counter() - started
        self._manager.placement_client.delete_allocation_for_instance(
            admin, spec.instance_uuid, force=True
        )
        return str(selection.compute_node_uuid), seconds

    def _candidates(self, spec: typing.Any) -> list[str]:
        """Follow select_destinations up to where it weighs the hosts."""
        admin = context.get_admin_context()
        hosts = self._manager.host_manager
        try:
            request_filter.process_reqspec(admin, spec)
        except exception.RequestFilterFailed:
            return []
        resources = utils.resources_from_request_spec(admin, spec, hosts)
        placement = self._manager.placement_client
        _, summaries, _ = placement.get_allocation_candidates(admin, resources)
        if not summaries:
            return []
        states = hosts.get_host_states_by_uuids(admin, list(summaries), spec)
        passed = hosts.get_filtered_hosts(states, spec, 0)
        return [state.uuid for state in passed or ()]


def _options_for(modes: set[str]) -> dict[str, dict[str, object]]:
    available = list(CONF.filter_scheduler.available_filters)
    enabled = list(CONF.filter_scheduler.enabled_filters)
    if 'host-filter' in modes:
        enabled.append('AggregateMultiTenancyIsolation')
    if 'owner-filter' in modes:
        available.append(f'{_FILTER_MODULE}.NodeOwnerFilter')
        enabled.append('NodeOwnerFilter')
    required = 'prefilter-required' in modes
    return {
        'scheduler': {
            'limit_tenants_to_placement_aggregate': required
            or 'prefilter' in modes,
            'placement_aggregate_required_for_tenants': required,
        },
        'filter_scheduler': {
            'available_filters': available,
            'enabled_filters': enabled,
        },
    }


def _requiring(traits: list[str]) -> dict[str, str]:
    return {f'trait:{trait}': 'required' for trait in traits}


def _request(project: str, extra_specs: dict[str, str]) -> typing.Any:
    flavor = objects.Flavor(
        id=1,
        flavorid='sandbox',
        name='sandbox',
        vcpus=1,
        memory_mb=1,
        root_gb=1,
        ephemeral_gb=0,
        swap=0,
        extra_specs=extra_specs,
    )
    return _request_for(project, flavor)


def _request_for(project: str, flavor: typing.Any) -> typing.Any:
    spec = objects.RequestSpec.from_components(
        context.get_admin_context(),
        instance_uuid=str(uuid.uuid4()),
        image={},
        flavor=flavor,
        numa_topology=None,
        pci_requests=None,
        filter_properties={},
        instance_group=None,
        availability_zone=None,
        project_id=project,
        user_id='sandbox',
    )
    spec.is_bfv = False
    return spec

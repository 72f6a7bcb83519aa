"""Real nova-computes, whose periodic task runs only when asked."""

from collections import abc
import contextlib
import typing

from nova import availability_zones, conf, context, objects, service
from nova.objects import host_mapping

CONF = conf.CONF


class Computes:
    def __init__(self) -> None:
        self._ironic: list[typing.Any] = []
        self._vm: list[typing.Any] = []

    def start(self, ironic_hosts: list[str], vm_host: str) -> str:
        """Start them all, and return the UUID of the VM host's provider."""
        self._ironic = [
            _start(host, 'ironic.IronicDriver') for host in ironic_hosts
        ]
        self._vm = [_start(vm_host, 'fake.MediumFakeDriver')]
        admin = context.get_admin_context()
        # Map hosts to the cell by service, because the Ironic nova-computes
        # have no compute nodes yet.
        host_mapping.discover_hosts(admin, by_service=True)
        (node,) = objects.ComputeNodeList.get_all_by_host(admin, vm_host)
        return str(node.uuid)

    def periodic(self) -> None:
        for manager in self._ironic:
            _update(manager)

    def forget(self) -> None:
        """Take the databases' word for which nodes and servers exist."""
        availability_zones.reset_cache()
        admin = context.get_admin_context()
        everywhere = objects.ComputeNodeList.get_all(admin)
        for manager in self._ironic:
            manager.driver.node_cache.clear()
            manager.rt.tracked_instances.clear()
            for node in list(manager.rt.compute_nodes):
                manager.rt.remove_node(node)
            for node in everywhere:
                if node.host == manager.host:
                    manager.rt.compute_nodes[node.hypervisor_hostname] = node
        for manager in self._vm:
            manager.driver.instances.clear()
            _update(manager)


def _start(host: str, driver: str) -> typing.Any:
    with _options_of(host):
        CONF.set_override('compute_driver', driver)
        compute = service.Service.create(
            host=host,
            binary='nova-compute',
            topic='compute',
            periodic_enable=False,
        )
        compute.start()
    return compute.manager


def _update(manager: typing.Any) -> None:
    # Make nova-compute read Placement again, as it does every
    # resource_provider_association_refresh seconds.
    manager.reportclient.clear_provider_cache()
    with _options_of(manager.host):
        manager.update_available_resource(context.get_admin_context())


@contextlib.contextmanager
def _options_of(host: str) -> abc.Iterator[None]:
    """Set the options of one nova-compute for the length of a block.

    All the nova-computes run in one process, so they share one ``CONF``.
    """
    zed = 'partition_key' in CONF.ironic
    overrides = [
        ('host', host, None),
        ('partition_key' if zed else 'conductor_group', host, 'ironic'),
        ('peer_list', [host], 'ironic'),
    ]
    for name, value, group in overrides:
        CONF.set_override(name, value, group)
    try:
        yield
    finally:
        for name, _, group in overrides:
            CONF.clear_override(name, group)

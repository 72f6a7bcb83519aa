"""One probe, from its first object to the removal of its last."""

from concurrent import futures
import datetime
import threading
import time
from typing import NamedTuple

from osc_tenancy import errors
from osc_tenancy.cloud.probe import names
from osc_tenancy.cloud.probe.objects import Api, Objects
from osc_tenancy.cloud.services import Services
from osc_tenancy.core import probe
from osc_tenancy.core.probe import Position
from osc_tenancy.core.state import aggregates, filter_answer
from osc_tenancy.core.state.snapshot import Aggregate
from osc_tenancy.core.state.stored import Observation

_POLL_SECONDS = 0.05
# In place of an image. Nova asks neither Glance nor Cinder about such a
# volume until it has chosen a host.
_BLANK_VOLUME = {
    'source_type': 'blank',
    'destination_type': 'volume',
    'volume_size': 1,
    'boot_index': 0,
    'delete_on_termination': True,
}


class Probed(NamedTuple):
    #: What the scheduler enforces, or why that could not be told.
    result: Observation | errors.TenancyError
    #: Why the objects of this or an earlier probe could not be removed.
    leftovers: list[str]


def run(services: Services, found: list[Aggregate], patience: float) -> Probed:
    """Probe, waiting at most ``patience`` seconds for each answer."""
    prober = _Prober(services, found, patience)
    # A signal must not cut a request off, since its object could then appear
    # after the clean-up. Python raises a signal only in the main thread, so
    # the probe runs in another.
    with futures.ThreadPoolExecutor(1) as thread:
        probing = thread.submit(prober.run)
        try:
            return probing.result()
        finally:
            prober.stopping.set()


class _Prober:
    def __init__(
        self, services: Services, found: list[Aggregate], patience: float
    ) -> None:
        self._services, self._found, self._patience = services, found, patience
        self._objects = Objects(services, names.new())
        self.stopping = threading.Event()

    def run(self) -> Probed:
        result: Observation | errors.TenancyError
        try:
            result = self._observe()
        except errors.TenancyError as error:
            result = error
        finally:
            leftovers = self._clean_up()
        return Probed(result, leftovers)

    def _observe(self) -> Observation:
        objects = self._objects
        aggregate = objects.make_aggregate()
        project = objects.make_project()
        member = objects.make_member(project)
        objects.make_decoy(_one_for_each_zone(self._found))
        objects.make_flavor(project)

        def ask(position: Position) -> str:
            if position is not Position.IN_NO_AGGREGATE:
                self._services.nova.set_keys(
                    aggregate.id, {aggregates.TENANT_KEY: project}
                )
            if position is Position.TOGETHER:
                self._services.placement.update(
                    objects.decoy,
                    'aggregates',
                    lambda old: old | {aggregate.uuid},
                )
            return self._fault_of_a_request(member)

        now = datetime.datetime.now(datetime.UTC).replace(microsecond=0)
        seen = probe.observe(ask, now)
        # If anyone has touched these objects, the answers mean something else.
        naming = [
            each.uuid
            for each in self._services.nova.aggregates()
            if project in aggregates.tenant_keys(each).values()
        ]
        if naming != [aggregate.uuid] or not objects.decoy_is_on_offer():
            raise errors.Inconclusive(
                "something changed the probe's objects while it ran"
            )
        return seen

    def _fault_of_a_request(self, member: Api) -> str:
        name = self._objects.name
        server = {
            'name': name,
            'flavorRef': name,
            'networks': 'none',
            'block_device_mapping_v2': [_BLANK_VOLUME],
        }
        body = {
            'server': server,
            'os:scheduler_hints': {filter_answer.HINT: 'true'},
        }
        if self.stopping.is_set():
            raise errors.Inconclusive('it was interrupted')
        path = f'/servers/{member("POST", "/servers", body)["server"]["id"]}'
        deadline = time.monotonic() + self._patience
        while time.monotonic() < deadline and not self.stopping.wait(
            _POLL_SECONDS
        ):
            now = self._objects.nova('GET', path)['server']
            if now.get('hostId'):
                raise errors.Inconclusive(
                    'the scheduler gave the request a host'
                )
            if now['status'] == 'ERROR' and 'fault' in now:
                return str(now['fault']['message'])
        raise errors.Inconclusive(
            f'the scheduler did not answer in {self._patience:g} s'
        )

    def _clean_up(self) -> list[str]:
        killed = [
            Objects(self._services, aggregate.name)
            for aggregate in self._found
            if names.is_of_a_killed_probe(aggregate.name)
        ]
        leftovers = []
        for objects in self._objects, *killed:
            try:
                objects.remove()
            except errors.TenancyError as error:
                leftovers.append(
                    f'Could not remove all that is named {objects.name}, so a '
                    f'later probe will: {error}'
                )
        return leftovers


def _one_for_each_zone(found: list[Aggregate]) -> set[str]:
    """If Nova has a default zone, it finds no decoy outside that zone."""
    by_zone = {
        zone: aggregate.uuid
        for aggregate in found
        if (zone := aggregates.zone_of(aggregate))
        and not aggregates.required_traits(aggregate)
    }
    return set(by_zone.values())

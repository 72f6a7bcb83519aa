"""One check, light or full, from its first object to its last."""

from collections.abc import Callable
from concurrent import futures
import datetime
import secrets
import shlex
import threading
import time
from typing import NamedTuple

from osc_tenancy import errors
from osc_tenancy.cloud import transport
from osc_tenancy.cloud.probe.objects import RESOURCE_CLASS, Objects, delete
from osc_tenancy.cloud.services import Services
from osc_tenancy.core import probe
from osc_tenancy.core.probe import Agreement, LightCheck, Position
from osc_tenancy.core.state import aggregates, filter_answer, probes
from osc_tenancy.core.state.record import Observation
from osc_tenancy.core.state.snapshot import Aggregate

_POLL_SECONDS = 0.05
# The answer is read from the words of the server's fault.
_IN_ENGLISH = {'Accept-Language': 'en'}
# In place of an image. Nova asks neither Glance nor Cinder about such a
# volume until it has chosen a host.
_BLANK_VOLUME = {
    'source_type': 'blank',
    'destination_type': 'volume',
    'volume_size': 1,
    'boot_index': 0,
    'delete_on_termination': True,
}


class Checked[T](NamedTuple):
    #: What the scheduler showed, or why that could not be told.
    result: T | errors.TenancyError
    #: Why the check's objects could not all be removed.
    leftover: str | None = None


class Prober:
    """Makes one check, under the cloud's lock."""

    def __init__(
        self, services: Services, found: list[Aggregate], patience: float
    ) -> None:
        """It waits at most ``patience`` seconds for each answer."""
        self._services, self._found, self._patience = services, found, patience
        self._objects = Objects(services, probes.PREFIX + secrets.token_hex(6))
        self._stopping = threading.Event()
        self._meeting_place: str | None = None

    def full(self, now: datetime.datetime) -> Checked[Observation]:
        return self._run(lambda: self._observe(now))

    def light(
        self, check: LightCheck, recorded: Observation
    ) -> Checked[Agreement]:
        return self._run(lambda: self._compare(check, recorded))

    def _run[T](self, check: Callable[[], T]) -> Checked[T]:
        # A signal must not cut a request off, since its object could then
        # appear after the clean-up. Python raises a signal only in the main
        # thread, so the check runs in another.
        with futures.ThreadPoolExecutor(1) as thread:
            checking = thread.submit(self._with_clean_up, check)
            try:
                return checking.result()
            finally:
                self._stopping.set()

    def _with_clean_up[T](self, check: Callable[[], T]) -> Checked[T]:
        # Where removal is forbidden, each try would otherwise leave more.
        for aggregate in self._found:
            if probes.is_a_name(aggregate.name) and (
                leftover := _remove(Objects(self._services, aggregate.name))
            ):
                return Checked(errors.Inconclusive(leftover))
        result: T | errors.TenancyError
        try:
            self._objects.make_aggregate()
            result = check()
        except errors.TenancyError as error:
            result = error
        finally:
            leftover = _remove(self._objects)
        return Checked(result, leftover)

    def _observe(self, now: datetime.datetime) -> Observation:
        objects = self._objects
        assert objects.aggregate, 'it is the first object'
        own, project = objects.aggregate.uuid, objects.make_project()
        # Should this run be killed, the project is left with nowhere to boot.
        objects.name_in_aggregate(project)
        member, is_named = objects.make_member(project), True
        self._make_the_request(project)

        def ask(position: Position) -> str:
            nonlocal is_named
            if is_named == (position is Position.IN_NO_AGGREGATE):
                is_named = not is_named
                objects.name_in_aggregate(project if is_named else None)
            return self._fault(member, position, own)

        seen = probe.observe(ask, now)
        # If anyone has touched these objects, the answers mean something else.
        naming = [
            each.uuid
            for each in self._services.nova.aggregates()
            if project in aggregates.tenant_keys(each).values()
        ]
        if naming != [own] or not objects.decoy_is_on_offer():
            raise errors.Inconclusive(
                "something changed the probe's objects while it ran"
            )
        return seen

    def _compare(self, check: LightCheck, recorded: Observation) -> Agreement:
        objects = self._objects
        self._make_the_request(self._services.login_project)
        agreement = probe.compare(
            lambda each: self._fault(objects.nova, each, check.meeting_place),
            check.positions,
            recorded,
        )
        # A decoy that Placement does not offer would pass for the pre-filter.
        if not objects.decoy_is_on_offer():
            raise errors.Inconclusive('Placement does not offer the decoy')
        return agreement

    def _make_the_request(self, project: str) -> None:
        self._objects.make_decoy(probe.zones_to_join(self._found, project))
        self._objects.make_flavor(project)

    def _fault(
        self, member: transport.Channel, position: Position, shared: str | None
    ) -> str:
        """Ask for a server, and return why it failed.

        ``shared`` is the aggregate in which the decoy joins the project.
        """
        objects = self._objects
        place = shared if position is Position.TOGETHER else None
        if place != self._meeting_place:
            self._services.placement.update(
                objects.decoy,
                'aggregates',
                lambda old: (
                    old | {place} if place else old - {self._meeting_place}
                ),
            )
            self._meeting_place = place
        path = f'/servers/{self._create_server(member)}'
        deadline = time.monotonic() + self._patience
        while time.monotonic() < deadline and not self._stopping.wait(
            _POLL_SECONDS
        ):
            now = objects.nova.call('GET', path, headers=_IN_ENGLISH)['server']
            if now.get('hostId'):
                raise errors.Inconclusive(
                    'the scheduler gave the request a host'
                )
            if now['status'] == 'ERROR' and 'fault' in now:
                # Even a server that has failed counts against the quota.
                delete(objects.nova, path)
                return str(now['fault']['message'])
        raise errors.Inconclusive(
            f'the scheduler did not answer in {self._patience:g} s'
        )

    def _create_server(self, member: transport.Channel) -> str:
        name = self._objects.name
        body = {
            'server': {
                'name': name,
                'flavorRef': name,
                'networks': 'none',
                'block_device_mapping_v2': [_BLANK_VOLUME],
            },
            'os:scheduler_hints': {filter_answer.HINT: 'true'},
        }
        if self._stopping.is_set():
            raise errors.Inconclusive('it was interrupted')
        try:
            made = member.call('POST', '/servers', body, headers=_IN_ENGLISH)
        except transport.ErrorReply as error:
            if error.status != 403:
                raise
            raise errors.ServiceError(self._refusal(error), 403) from error
        return str(made['server']['id'])

    def _refusal(self, error: transport.ErrorReply) -> str:
        if f'class:{RESOURCE_CLASS}' in error.response.text:
            region = self._services.identity.partition('/')[2]
            where = f' --region {shlex.quote(region)}' if region else ''
            return (
                "Nova's unified limits allow none of the decoy's resource "
                'class. Register it: openstack registered limit create '
                f'--service compute{where} --default-limit 1 '
                f'class:{RESOURCE_CLASS}'
            )
        return (
            f'{str(error).rstrip(".")}. The project that asks needs quota for '
            'one more server, with 1 vCPU and 1 MiB of RAM'
        )


def _remove(objects: Objects) -> str | None:
    """Remove a check's objects, or say why that failed."""
    try:
        objects.remove()
    except errors.TenancyError as error:
        return (
            f'Could not remove all that is named {objects.name}, and no '
            f'other check is made until that works: {error}'
        )
    return None

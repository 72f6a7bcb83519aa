"""A command's turn to write: the lock, and the counter that tells of others.

Each writer raises a counter on the settings aggregate, under the lock and
before its first write. A command lists the aggregates before it reads anything
else. If that list has no lock, and the counter is still the same later, then
no writer overlapped the read, and the fleet need not be read again.
"""

from collections.abc import Callable, Iterable, Iterator
import contextlib
import os
import socket

from osc_tenancy import errors
from osc_tenancy.cloud import lock
from osc_tenancy.cloud.nova import Nova
from osc_tenancy.cloud.services import Services
from osc_tenancy.core.state import aggregates, locks, stored
from osc_tenancy.core.state.snapshot import Aggregate, Snapshot


def was_overlapped(nova: Nova, snapshot: Snapshot) -> bool:
    """May another command have written since this snapshot was begun?"""
    if locks.find(snapshot.aggregates):
        return True
    then = stored.find(snapshot.aggregates)
    now = nova.aggregate(then.id) if then else stored.find(nova.aggregates())
    return stored.revision(now) != stored.revision(then)


class Turn:
    def __init__(
        self, services: Services, held: lock.Lock, waited: bool
    ) -> None:
        self._services, self._lock, self._waited = services, held, waited
        self._settings: Aggregate | None = None

    def is_current(self, snapshot: Snapshot) -> bool:
        """Is a snapshot from before the lock was taken still fit to use?"""
        return (
            not self._waited
            and stored.has_a_counter(snapshot.aggregates)
            and not was_overlapped(self._services.nova, snapshot)
        )

    def begin(self, found: Iterable[Aggregate]) -> Aggregate:
        """Allow writes, and return the settings aggregate.

        ``found`` are the cloud's aggregates, and must be current.
        """
        if not self._settings:
            self._services.run.require_lock = self._lock.require
            with self._services.run.signals.postponed():
                self._settings = stored.find(found) or self._create_settings()
            self.store(stored.edits_to_begin(self._settings))
        return self._settings

    def store(self, edits: stored.Edits) -> Aggregate:
        """Edit the settings aggregate, and return it as it then is."""
        assert self._settings, 'begin comes first'
        nova, number = self._services.nova, self._settings.id
        # Given both in one request, Nova would remove before it adds, and an
        # audit in between would see a list as empty.
        with self._services.run.signals.postponed():
            nova.set_keys(number, {k: v for k, v in edits.items() if v})
            nova.set_keys(number, {k: v for k, v in edits.items() if not v})
        self._settings = stored.edited(self._settings, edits)
        return self._settings

    def require_lock(self) -> None:
        self._lock.require()

    def _create_settings(self) -> Aggregate:
        made = self._services.nova.create(aggregates.SETTINGS_NAME)
        if (made.metadata or made.hosts) and not stored.find([made]):
            raise errors.TenancyError(
                f'An aggregate of yours is called {made.name}, which is the '
                'name for the stored settings. Rename it.'
            )
        return made


@contextlib.contextmanager
def take(
    services: Services,
    command: str,
    timeout: float,
    announce: Callable[[str], None],
) -> Iterator[Turn]:
    """Hold the lock. Outside this block, the transport refuses every write."""
    run = services.run
    holder = locks.Holder(
        run.request_id,
        services.user.name,
        socket.gethostname(),
        str(os.getpid()),
        command,
    )
    held = lock.Lock(run, services.nova_for_the_lock(), holder)
    try:
        yield Turn(services, held, held.acquire(timeout, announce))
    except BaseException:
        # What stopped the command matters more than a lock that will lapse.
        with contextlib.suppress(errors.ServiceError):
            held.release()
        raise
    try:
        held.release()
    except errors.ServiceError as error:
        raise errors.TenancyError(
            'The lock could not be released, so the next command will wait '
            f'{lock.LEASE} s for it: {error}'
        ) from error

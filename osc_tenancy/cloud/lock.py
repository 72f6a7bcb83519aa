"""The cloud's lock, as a lease.

Nova keeps aggregates' names unique, so whoever creates the lock holds it. The
holder renews it while it is making or awaiting requests. Another command may
take it over once it has seen no renewal for a whole lease. Each side goes by
its own clock alone, so the machines' clocks need not agree.

This promises that a command begins no write unless the lock is its own. It
does not promise fencing: Nova has no conditional request, and no service can
refuse a write that was held up on its way for longer than the margin below.
The gate, Placement's generations and the read-back remain for that.
"""

from collections.abc import Callable
from concurrent import futures
import contextlib
import itertools
import logging
import threading
import time
from typing import NamedTuple

from osc_tenancy import errors
from osc_tenancy.cloud.nova import Nova
from osc_tenancy.cloud.run import Run
from osc_tenancy.core.state import locks
from osc_tenancy.core.state.aggregates import LOCK_NAME
from osc_tenancy.core.state.snapshot import Aggregate

LOG = logging.getLogger(__name__)

#: All in seconds.
LEASE = 60
RENEWAL = 5
# The holder begins writes for only this long after its last renewal. The rest
# of the lease is the margin in which its last write has to land.
_TRUSTED = 45
_POLL = 0.5


class _Moment(NamedTuple):
    monotonic: float
    wall: float

    @classmethod
    def now(cls) -> _Moment:
        return cls(time.monotonic(), time.time())

    @property
    def age(self) -> float:
        # The monotonic clock stands still while a laptop sleeps.
        return max(time.monotonic() - self.monotonic, time.time() - self.wall)


class Lock:
    def __init__(self, run: Run, nova: Nova, holder: locks.Holder) -> None:
        """``nova`` must not retry by itself.

        SQLite hands out a deleted aggregate's ID again, so a write that is
        repeated without a fresh look could hit the next holder's lock.
        """
        self._run, self._nova, self._holder = run, nova, holder
        # The lock as last seen, and since when it has looked like that.
        self._seen: Aggregate | None = None
        self._unchanged_since = 0.0
        # When we sent the last request that showed the lock to be ours.
        self._renewed: _Moment | None = None
        self._created: str | None = None
        self._renewals = itertools.count()
        self._released = threading.Event()
        self._renewer = futures.ThreadPoolExecutor(1)

    def acquire(self, timeout: float, announce: Callable[[str], None]) -> bool:
        """Wait for the lock. Return whether another command had it."""
        signals, deadline = self._run.signals, time.monotonic() + timeout
        announced = None

        # A signal in the middle of a try could leave the lock behind, and the
        # next command would have to wait for its lease to run out.
        attempt = signals.postponed()(self._try)
        while True:
            if self._nova.despite_faults(attempt):
                self._renewer.submit(self._keep_renewing)
                return announced is not None
            other = announced
            if self._seen and not self._names_us(self._seen):
                other = locks.describe(self._seen)
            if time.monotonic() >= deadline:
                raise errors.TenancyError(
                    f'Nothing was written: {other or "another command"} still '
                    f"has the cloud's lock after {timeout:g} s. Try again, or "
                    'give a longer --lock-timeout. A lock that its holder no '
                    f'longer renews is taken over after {LEASE} s.'
                )
            if other and other != announced:
                announce(announced := other)
            time.sleep(_POLL)

    def require(self) -> None:
        """Refuse to go on unless the lock is certainly ours."""
        if not self._is_fresh():
            raise errors.LockLost(
                "This run no longer has the cloud's lock, which was removed "
                f'or could not be renewed for {_TRUSTED} s.'
            )

    def release(self) -> None:
        self._released.set()
        with self._run.signals.deferred():
            self._renewer.shutdown()
            if self._renewed:
                self._nova.despite_faults(self._delete)
        self._renewed = None

    def _try(self) -> bool:
        """Take one step towards the lock, and return whether it is ours."""
        asked = _Moment.now()
        lock = self._look() or self._create()
        if not lock:
            return False
        if self._is_ours_to_claim(lock):
            return self._claim(lock)
        if self._is_fresh() and self._names_us(lock):
            # We have taken it over, but another command may be doing the same
            # and overwrite our name. So wait until the name has lasted.
            return asked.monotonic - self._unchanged_since >= RENEWAL
        is_abandoned = asked.monotonic - self._unchanged_since >= LEASE
        if is_abandoned and asked.age < RENEWAL:
            LOG.info('Taking over the lock from %s', locks.describe(lock))
            self._renewed = asked
            self._claim(lock)
        return False

    def _create(self) -> Aggregate | None:
        """Create the lock, or return the one that is in the way."""
        asked, self._renewed = _Moment.now(), None
        try:
            self._note(made := self._nova.create_new(LOCK_NAME))
            self._renewed, self._created = asked, made.uuid
        except errors.ServiceError as error:
            # Nova answers 409 if the name is taken, but 500 if another request
            # takes it at the same moment.
            if error.status not in (409, 500):
                raise
            found = filter(locks.has_its_name, self._nova.aggregates())
            self._note(next(found, None))
            if not self._seen and error.status == 500:
                raise
        if self._seen and not locks.is_lock(self._seen):
            raise errors.TenancyError(
                f'An aggregate of yours is called {self._seen.name}, which is '
                'the name for the lock. Rename it.'
            )
        return self._seen

    def _claim(self, lock: Aggregate) -> bool:
        edits = self._holder.edits(next(self._renewals))
        self._note(self._nova.merge_keys(lock.id, edits))
        return self._is_fresh() and self._names_us(self._seen)

    def _keep_renewing(self) -> None:
        while not self._released.wait(RENEWAL) and self._is_fresh():
            # A process that is stuck must not keep the others out.
            if self._run.has_been_requesting():
                with contextlib.suppress(errors.ServiceError):
                    self._renew()

    def _renew(self) -> None:
        asked, lock = _Moment.now(), self._look()
        if lock and self._names_us(lock) and self._is_fresh():
            edits = locks.renewal(next(self._renewals))
            lock = self._nova.merge_keys(lock.id, edits)
        if not self._names_us(lock):
            self._renewed = None
        elif self._is_fresh():
            self._renewed = asked

    def _delete(self) -> None:
        asked, lock = _Moment.now(), self._look()
        if not lock:
            return
        if not (self._is_ours_to_claim(lock) or self._names_us(lock)):
            return
        if not self._is_fresh() and asked.age >= RENEWAL:
            # It may have been taken over since, so this needs another look.
            raise errors.ServiceError('Nova was too slow to answer')
        self._nova.delete(lock.id)

    def _look(self) -> Aggregate | None:
        """Read the lock again. Return None if the one that we knew is gone."""
        if not (known := self._seen):
            return None
        now = self._nova.aggregate(known.id)
        is_same = now and now.uuid == known.uuid and locks.has_its_name(now)
        self._note(now if is_same else None)
        return self._seen

    def _note(self, lock: Aggregate | None) -> None:
        if lock != self._seen:
            self._seen, self._unchanged_since = lock, time.monotonic()

    def _is_ours_to_claim(self, lock: Aggregate) -> bool:
        """Did we just create this lock, and have yet to put our name on it?

        Nova cannot create an aggregate and set its keys in one request.
        """
        is_blank = not locks.holder(lock).run
        return is_blank and lock.uuid == self._created and self._is_fresh()

    def _names_us(self, lock: Aggregate | None) -> bool:
        return lock is not None and locks.holder(lock).run == self._holder.run

    def _is_fresh(self) -> bool:
        renewed = self._renewed
        return renewed is not None and renewed.age < _TRUSTED

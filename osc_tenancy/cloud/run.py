"""What all the requests of one run of a command share."""

from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
import contextlib
import threading
import uuid

from osc_tenancy.cloud.signals import Signals


def _refuse_writes() -> None:
    raise AssertionError('a write outside a turn')


class Run:
    def __init__(
        self, concurrency: int, signals: Signals | None = None
    ) -> None:
        self.concurrency, self.signals = concurrency, signals or Signals()
        self.request_id = f'req-{uuid.uuid4()}'
        # Set this to end the run: reads then fail, and nothing is retried.
        self.stopping = threading.Event()
        #: Is called before each write is sent, and raises to prevent it.
        self.require_lock: Callable[[], None] = _refuse_writes
        self.retries = True
        self._in_flight: set[object] = set()
        self._has_requested = False

    def for_the_lock(self) -> Run:
        """Return a run for the lock's own requests, which need no lock.

        They are not retried. They go on after this run stops, so that the lock
        can be released, and ``has_been_requesting`` does not count them.
        """
        other = Run(1, self.signals)
        other.request_id, other.retries = self.request_id, False
        other.require_lock = lambda: None
        return other

    @contextlib.contextmanager
    def requesting(self) -> Iterator[None]:
        self._in_flight.add(request := object())
        try:
            yield
        finally:
            self._has_requested = True
            self._in_flight.remove(request)

    def has_been_requesting(self) -> bool:
        """Was a request under way at any time since this was last asked?"""
        was, self._has_requested = self._has_requested, False
        return was or bool(self._in_flight)

    def map[T, R](self, read: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Read all items concurrently, and return the results in order."""
        with self.threads(self.concurrency) as pool:
            return list(pool.map(read, items))

    @contextlib.contextmanager
    def threads(self, count: int) -> Iterator[futures.Executor]:
        """Provide a thread pool for reads.

        Leaving the block cancels queued reads and does not wait for running
        ones, so that one failure ends the command promptly.
        """
        pool = futures.ThreadPoolExecutor(count)
        try:
            yield pool
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

"""The request ID, concurrency and stop signal of one run of a command."""

from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
import contextlib
import logging
import threading
import uuid

LOG = logging.getLogger(__name__)


class Run:
    def __init__(self, concurrency: int) -> None:
        self.concurrency = concurrency
        self.request_id = f'req-{uuid.uuid4()}'
        # Set this to end the run: reads then fail, and nothing is retried.
        self.stopping = threading.Event()
        LOG.info('Global request ID: %s', self.request_id)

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

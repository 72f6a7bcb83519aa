"""What all of one command's requests have in common."""

from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
import contextlib
import logging
import threading
from typing import TypeVar
import uuid

LOG = logging.getLogger(__name__)
T = TypeVar('T')
R = TypeVar('R')


class Run:
    def __init__(self, concurrency: int) -> None:
        self.concurrency = concurrency
        self.request_id = f'req-{uuid.uuid4()}'
        # Once set, nothing more is read and nothing is retried.
        self.stopping = threading.Event()
        LOG.info('Global request ID: %s', self.request_id)

    def map(self, read: Callable[[T], R], items: Iterable[T]) -> list[R]:
        with self.threads(self.concurrency) as pool:
            return list(pool.map(read, items))

    @contextlib.contextmanager
    def threads(self, count: int) -> Iterator[futures.Executor]:
        """Lend threads for reads, which are dropped if one of them fails."""
        pool = futures.ThreadPoolExecutor(count)
        try:
            yield pool
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

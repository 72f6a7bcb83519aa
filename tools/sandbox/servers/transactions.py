"""Keep the threads of one process from writing to SQLite at the same time."""

from collections import abc
import contextlib
import threading
import typing

from oslo_db.sqlalchemy import enginefacade


def queue_writers() -> None:
    """Run oslo.db's writing transactions one at a time.

    A build writes from the conductor's and nova-compute's threads, which the
    lock on the API's write requests does not cover.
    """
    manager = enginefacade._TransactionContextManager
    scope = manager._transaction_scope
    lock = threading.RLock()

    @contextlib.contextmanager
    def queued(self: typing.Any, context: object) -> abc.Iterator[object]:
        writes = self._mode is enginefacade._WRITER
        turn = lock if writes else contextlib.nullcontext()
        with turn, scope(self, context) as session:
            yield session

    manager._transaction_scope = queued

"""SIGINT and SIGTERM: the first asks a run to stop, and the second ends it."""

from collections.abc import Callable, Iterator
import contextlib
import signal

from osc_tenancy import errors

_STOPPING = signal.SIGINT, signal.SIGTERM


class Signals:
    def __init__(self) -> None:
        #: The first signal, once it has come.
        self.received: errors.Interrupted | None = None
        self._on_signal: Callable[[], None] = self.stop_if_asked

    @contextlib.contextmanager
    def handled(self) -> Iterator[None]:
        """Raise a signal as ``Interrupted``, except where it is deferred."""
        previous = {n: signal.signal(n, self._handle) for n in _STOPPING}
        try:
            yield
        finally:
            # After one signal, the next must still end the process at once.
            if not self.received:
                for number, handler in previous.items():
                    signal.signal(number, handler)

    @contextlib.contextmanager
    def deferred(
        self, on_signal: Callable[[], None] = lambda: None
    ) -> Iterator[None]:
        """Only note a signal, for the caller to act on when that is safe."""
        previous, self._on_signal = self._on_signal, on_signal
        try:
            yield
        finally:
            self._on_signal = previous

    @contextlib.contextmanager
    def postponed(self) -> Iterator[None]:
        """Raise a signal only at the end of a block that writes.

        A request that was cut off could land after the lock was released.
        """
        try:
            with self.deferred():
                yield
        finally:
            self.stop_if_asked()

    def stop_if_asked(self) -> None:
        if self.received:
            raise self.received

    def _handle(self, number: int, _frame: object) -> None:
        for each in _STOPPING:
            signal.signal(each, signal.SIG_DFL)
        self.received = errors.Interrupted(number)
        self._on_signal()

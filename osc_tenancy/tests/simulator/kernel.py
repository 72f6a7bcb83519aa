"""Time, threads and signals, all under the control of one queue of events.

A thread is a greenlet, which runs until it waits. So nothing happens in an
order that the seed did not decide, and an idle minute costs nothing.
"""

import collections
from concurrent import futures
import datetime
import functools
import heapq
import importlib
import itertools
import os
import pkgutil
import random
import signal
import time
import types
import uuid

import greenlet

_EPOCH = datetime.datetime(2027, 1, 1, tzinfo=datetime.UTC).timestamp()


class Kernel:
    #: The one that is running.
    current = None

    def __init__(self):
        Kernel.current, self.now, self.processes = self, 0.0, []
        self.hub = greenlet.getcurrent()
        self._events, self._numbers = [], itertools.count()

    def after(self, seconds, action):
        event = self.now + seconds, next(self._numbers), action
        heapq.heappush(self._events, event)

    def run(self):
        """Go on until nothing is left to happen."""
        while self._events:
            self.now, _, action = heapq.heappop(self._events)
            action()
        stuck = [each for each in self.processes if each.exit_code is None]
        assert not stuck, f'deadlock in {stuck}'

    def close(self):
        """Unwind the threads of processes that have ended, to free them."""
        for process in self.processes:
            process.end(-signal.SIGKILL)
            for thread in process.threads:
                while thread:
                    thread.throw()


class Process:
    def __init__(self, kernel, main):
        self.kernel, self.exit_code = kernel, None
        self.pid = 1000 + len(kernel.processes)
        self.threads, self.handlers, self.signals = [], {}, []
        self.paused_until = 0
        kernel.processes.append(self)
        self.main = Thread(self, lambda: self.end(main()))

    def end(self, exit_code):
        if self.exit_code is None:
            self.exit_code = exit_code

    def pause(self, seconds):
        self.paused_until = self.kernel.now + seconds

    def signal(self, number):
        if self.handlers.get(number, signal.SIG_DFL) is signal.SIG_DFL:
            self.end(-number)
        else:
            self.signals.append(number)
            self.main.wake()


class Thread(greenlet.greenlet):
    def __init__(self, process, target):
        super().__init__(target, process.kernel.hub)
        self.process = process
        process.threads.append(self)

    def wake(self, after=0):
        self.process.kernel.after(after, self._resume)

    def _resume(self):
        process = self.process
        if process.exit_code is not None or self.dead:
            return
        if (pause := process.paused_until - process.kernel.now) > 1e-6:
            self.wake(pause)
        else:
            self.switch()


def this_process():
    return greenlet.getcurrent().process


def _wait(waiters, is_ready, timeout=None):
    """Give way until ready. As in Python, the main thread gets signals."""
    if is_ready():
        return True
    thread = greenlet.getcurrent()
    process = thread.process
    kernel = process.kernel
    if timeout is not None:
        deadline = kernel.now + timeout
        thread.wake(timeout)
    while not is_ready():
        if timeout is not None and kernel.now >= deadline:
            return False
        waiters.append(thread)
        kernel.hub.switch()
        while thread is process.main and process.signals:
            number = process.signals.pop(0)
            if (handler := process.handlers[number]) is signal.SIG_DFL:
                process.end(-number)
                kernel.hub.switch()
            handler(number, None)
    return True


def _wake(waiters):
    while waiters:
        waiters.pop(0).wake()


class Event:
    def __init__(self):
        self._is_set, self._waiters = False, []

    def is_set(self):
        return self._is_set

    def set(self):
        self._is_set = True
        _wake(self._waiters)

    def wait(self, timeout=None):
        return _wait(self._waiters, self.is_set, timeout)


class Semaphore:
    def __init__(self, value=1):
        self._value, self._waiters = value, []

    def __enter__(self):
        _wait(self._waiters, lambda: self._value)
        self._value -= 1

    def __exit__(self, *_):
        self.release()

    def release(self, n=1):
        self._value += n
        _wake(self._waiters)


class Future:
    def __init__(self, work):
        self._work, self._done, self._error = work, Event(), None

    def run(self):
        if work := self._work:
            self._work = None
            try:
                self._value = work()
            except Exception as error:
                self._error = error
            self._done.set()

    def cancel(self):
        if self._work:
            self._work, self._error = None, futures.CancelledError()
            self._done.set()

    def join(self):
        self._done.wait()

    def result(self, _timeout=None):
        self.join()
        if self._error:
            raise self._error
        return self._value


class Pool(futures.Executor):
    def __init__(self, max_workers):
        self._idle, self._queue = max_workers, collections.deque()
        self._all, self._is_shut = [], False

    def submit(self, work, /, *arguments):
        if self._is_shut:
            raise RuntimeError('cannot schedule new futures after shutdown')
        self._all.append(future := Future(lambda: work(*arguments)))
        self._queue.append(future)
        if self._idle:
            self._idle -= 1
            Thread(this_process(), self._work).wake()
        return future

    def shutdown(self, wait=True, *, cancel_futures=False):
        self._is_shut = True
        for future in self._all if cancel_futures else ():
            future.cancel()
        for future in self._all if wait else ():
            future.join()

    def _work(self):
        while self._queue:
            self._queue.popleft().run()
        self._idle += 1


def _wall_clock():
    return _EPOCH + Kernel.current.now


def wall_time():
    seconds = _EPOCH + Kernel.current.now
    return datetime.datetime.fromtimestamp(seconds, datetime.UTC)


class _DateTime(datetime.datetime):
    @classmethod
    def now(cls, tz=None):
        return datetime.datetime.fromtimestamp(_wall_clock(), tz)


def _set_handler(number, handler):
    handlers = this_process().handlers
    previous, handlers[number] = handlers.get(number, signal.SIG_DFL), handler
    return previous


def _like(module, **replaced):
    return types.SimpleNamespace(**vars(module) | replaced)


_MODULES = {
    'datetime': _like(datetime, datetime=_DateTime),
    'futures': _like(futures, ThreadPoolExecutor=Pool),
    'os': _like(
        os,
        getpid=lambda: this_process().pid,
        fsync=lambda _file: None,
    ),
    'secrets': types.SimpleNamespace(
        token_hex=lambda size: random.randbytes(size).hex()
    ),
    'signal': _like(
        signal,
        signal=_set_handler,
        getsignal=lambda number: this_process().handlers.get(number),
        setitimer=lambda *_: None,
    ),
    'socket': types.SimpleNamespace(gethostname=lambda: 'bastion'),
    'threading': types.SimpleNamespace(
        Event=Event, Lock=Semaphore, Semaphore=Semaphore
    ),
    'time': _like(
        time,
        time=_wall_clock,
        monotonic=lambda: Kernel.current.now,
        sleep=lambda seconds: Event().wait(seconds),
    ),
    'uuid': _like(
        uuid, uuid4=lambda: uuid.UUID(int=random.getrandbits(128), version=4)
    ),
}


def install():
    """Give the product's edge this kernel, for the rest of the process."""
    edge = [
        each.name
        for package in ('cli', 'cloud', 'files')
        for each in pkgutil.walk_packages(
            importlib.import_module(f'osc_tenancy.{package}').__path__,
            f'osc_tenancy.{package}.',
        )
    ]
    for module in map(importlib.import_module, edge):
        for name in _MODULES.keys() & vars(module).keys():
            setattr(module, name, _MODULES[name])
    importlib.import_module('tenacity').time = _MODULES['time']
    login = importlib.import_module('keystoneauth1.identity.base')
    login.threading = _MODULES['threading']
    _remember_what_never_changes()


def _remember_what_never_changes():
    """The libraries redo these for each request: a fifth of a run's time."""
    dates = importlib.import_module('iso8601')
    dates.parse_date = functools.cache(dates.parse_date)
    types = importlib.import_module('os_service_types').ServiceTypes
    types.all_types_by_service_type = types().all_types_by_service_type

"""Run one service: ``python -m servers SERVICE FD DATABASE [thrifty]``."""

import contextlib
import gc
import importlib
import importlib.util
import os
import select
import sys
import traceback

_LOADED_ON_DEMAND = 'glance', 'neutron'


def choose_concurrency(service: str) -> None:
    """Set up threads (eventlet on Zed) before anything else is imported."""
    if service == 'nova':
        monkey_patch = importlib.import_module('nova.monkey_patch')
        if hasattr(monkey_patch, 'patch'):
            monkey_patch.patch(backend='threading')
    elif service == 'ironic':
        renamed = importlib.util.find_spec('ironic.command')
        importlib.import_module('ironic.command' if renamed else 'ironic.cmd')
    elif service == 'neutron':
        # Unpatched, Zed never runs the task that reports segments to Nova.
        with contextlib.suppress(ModuleNotFoundError):
            importlib.import_module('neutron.cmd.eventlet')


def skip_needless_work() -> None:
    gc.set_threshold(100_000, 20, 100)
    # Before they check a request against a schema, Placement and Ironic check
    # that schema itself, every time.
    validators = importlib.import_module('jsonschema.validators')
    newest = validators.validator_for({})
    newest.check_schema = staticmethod(lambda _schema: None)


def main() -> None:
    name, listener, database, *thrifty = sys.argv[1:]
    # The services would read these as options of their own.
    del sys.argv[1:]
    if name in _LOADED_ON_DEMAND:
        # Most tests boot nothing, so spend no time until a client connects.
        select.select([int(listener)], [], [])
    choose_concurrency(name)
    if thrifty:
        skip_needless_work()

    from . import middleware, transactions, wsgi

    service = importlib.import_module(f'.{name}', __package__)
    app = middleware.with_actions(service.load(), service.ACTIONS)
    if database == 'sqlite':
        app = middleware.with_one_writer(app)
        if name == 'nova':
            transactions.queue_writers()
    wsgi.serve(
        middleware.with_access_log(app, f'{name}.access'), int(listener)
    )


if __name__ == '__main__':
    try:
        main()
    except BaseException:
        traceback.print_exc()
        # A half-started service has threads, and a plain exit waits for them.
        os._exit(1)

"""The Nova API, with Nova's other services in the same process."""

import inspect
import typing

from nova import service
from nova.api.openstack import wsgi_app

from . import computes, middleware, owner_filter, scheduler

_computes = computes.Computes()
_scheduler = scheduler.Scheduler()


def load() -> typing.Any:
    arguments = ['osapi_compute']
    # Zed takes no program name.
    if 'prog' in inspect.signature(wsgi_app.init_application).parameters:
        arguments.append('nova-api-os-compute')
    app = wsgi_app.init_application(*arguments)
    _scheduler.configure(['prefilter'], {})
    return app


def start_conductor() -> None:
    service.Service.create(
        binary='nova-conductor', topic='conductor', periodic_enable=False
    ).start()


ACTIONS: middleware.Actions = {
    'start_conductor': start_conductor,
    'start_scheduler': _scheduler.serve,
    'start_computes': _computes.start,
    'periodic': _computes.periodic,
    'forget': _computes.forget,
    'configure': _scheduler.configure,
    'reachable': _scheduler.reachable,
    'fitting': _scheduler.fitting,
    'owner_filter': owner_filter.run,
    'select': _scheduler.select,
    'report_instances': _scheduler.report_instances,
    'time_request': _scheduler.time_request,
}

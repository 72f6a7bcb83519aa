"""Start and stop the services, and hold clients for them."""

from collections import abc
from concurrent import futures
import contextlib
import os
import pathlib
import socket
import typing
import urllib.parse

from keystoneauth1 import adapter, session
from keystoneauth1.identity import v3
import requests

from tools.sandbox import (
    config,
    databases,
    errors,
    processes,
    releases,
    schema,
    stock,
)

_PATHS = {'identity': '/v3', 'compute': '/v2.1'}
_MICROVERSIONS = {'baremetal': '1.78', 'compute': '2.53', 'placement': '1.39'}
_TIMEOUT = 300


class ControlPlane:
    """The running services.

    :param compute: Whether to run what a boot needs: the nova-computes, the
        conductor and scheduler services, Glance and Neutron.
    :param page_size: The longest list that Ironic, Nova or Keystone returns.
    :param thrifty: Have the services skip work that changes no answer. That
        saves time, so it has no place in a benchmark.
    :param policy_dir: Holds ``<service>.yaml`` policy files, each optional.
    :param provider_config_dir: nova-compute's ``provider_config_location``.
    :param database: ``sqlite`` or ``mariadb``. The default is
        ``$TENANCY_SANDBOX_DATABASE``, or else ``sqlite``.
    :param release: ``current`` or ``zed``. The default is
        ``$TENANCY_SANDBOX_RELEASE``, or else ``current``.
    """

    # Each of these nova-computes serves the conductor group of the same name.
    ironic_hosts = ('ironic-1', 'ironic-2')
    vm_host = 'vm-1'

    def __init__(
        self,
        *,
        compute: bool = True,
        page_size: int | None = None,
        thrifty: bool = False,
        policy_dir: str | pathlib.Path | None = None,
        provider_config_dir: str | pathlib.Path | None = None,
        database: str | None = None,
        release: str | None = None,
    ) -> None:
        self.database = _choose('database', database, databases.KINDS)
        self.release = _choose('release', release, releases.INTERPRETERS)
        self.compute = compute
        self._page_size, self._thrifty = page_size, thrifty
        self._policy_dir = _absolute(policy_dir)
        self._provider_config_dir = _absolute(provider_config_dir)
        self._cleanups = contextlib.ExitStack()

    def __enter__(self) -> typing.Self:
        return self.start()

    def __exit__(self, *exc_info: object) -> None:
        self.stop()

    def start(self) -> typing.Self:
        try:
            self._launch()
            self._connect()
        except BaseException:
            self.stop()
            raise
        return self

    def stop(self) -> None:
        self._cleanups.close()

    @property
    def pids(self) -> dict[str, int]:
        """The process of each service, and of MariaDB if it runs."""
        children = self._supervisor.children
        return {name: child.pid for name, child in children.items()}

    def client(self, kind: str, scope: dict[str, str]) -> adapter.Adapter:
        """Return a client of one service, as admin unless the scope says."""
        login: dict[str, typing.Any] = config.credentials(
            self.urls['identity'], scope
        )
        return adapter.Adapter(
            session.Session(
                v3.Password(**login), session=self._http, timeout=_TIMEOUT
            ),
            service_type=kind,
            endpoint_override=self.urls[kind],
            default_microversion=_MICROVERSIONS.get(kind),
            raise_exc=True,
        )

    def load_boot_services(self) -> None:
        """Load Glance and Neutron side by side, not each at its first use."""
        with futures.ThreadPoolExecutor() as pool:
            list(pool.map(self._ping, config.BOOT_SERVICES))

    @contextlib.contextmanager
    def second_worker(self, kind: str) -> abc.Iterator[str]:
        """Run a service once more, for reads only, and give its URL."""
        listener, name = _listen(), f'second {config.NAMES[kind]}'
        url = _url(kind, listener)
        self._serve(kind, listener, name)
        try:
            yield url
        finally:
            self._supervisor.kill(name)

    def _ping(self, kind: str) -> None:
        self._control(kind, 'ping')

    def _control(
        self, kind: str, action: str, **arguments: typing.Any
    ) -> typing.Any:
        """Call one of a service's ``ACTIONS`` in that service's process."""
        url = urllib.parse.urljoin(self._catalog[kind], f'/sandbox/{action}')
        try:
            reply = self._http.post(url, json=arguments, timeout=_TIMEOUT)
        except requests.RequestException as error:
            raise self._supervisor.failure(config.NAMES[kind]) from error
        if not reply.ok:
            raise errors.SandboxError(f'{action} failed:\n{reply.text}')
        return reply.json()

    def _launch(self) -> None:
        self._python = releases.INTERPRETERS[self.release]()
        self._supervisor = processes.Supervisor()
        self._cleanups.callback(self._supervisor.close)
        self.home = self._supervisor.home
        self.db = databases.KINDS[self.database](self._supervisor)

        # Open the sockets here and hand them to the services. No other process
        # can then take a port, and a request to a loading service just waits.
        listeners = {
            kind: self._cleanups.enter_context(_listen())
            for kind in (config.NAMES if self.compute else config.SERVICES)
        }
        self._catalog = {
            kind: _url(kind, listener) for kind, listener in listeners.items()
        }
        self.urls = {kind: self._catalog[kind] for kind in config.SERVICES}
        config.ServiceFiles(
            self.home,
            self.db,
            self.urls['identity'],
            self._page_size,
            self._policy_dir,
            self._provider_config_dir,
        ).write()
        schema.install(self.db, self._python)
        schema.register_endpoints(self.db, self._catalog)
        schema.register_cells(self.db)
        stock.add_image(self.db)
        stock.add_flavors(self.db)

        for kind, listener in listeners.items():
            self._serve(kind, listener, config.NAMES[kind])

    def _serve(self, kind: str, listener: socket.socket, name: str) -> None:
        with listener:
            self._supervisor.serve(
                name,
                [
                    self._python.path,
                    '-m',
                    'servers',
                    config.NAMES[kind],
                    str(listener.fileno()),
                    self.database,
                    *['thrifty'] * self._thrifty,
                ],
                pass_fds=[listener.fileno()],
            )

    def _connect(self) -> None:
        self.clouds_yaml = self.home / 'clouds.yaml'
        self.env = config.write_clouds(self.clouds_yaml, self.urls['identity'])
        self._http = self._cleanups.enter_context(requests.Session())
        self._http.trust_env = False
        for kind in self.urls:
            self._ping(kind)

        self.keystone = self.client('identity', config.PROJECT_SCOPE)
        self.placement = self.client('placement', config.PROJECT_SCOPE)
        self.ironic = self.client('baremetal', config.SYSTEM_SCOPE)
        self.nova = self.client('compute', config.PROJECT_SCOPE)
        self.admin_project = str(self.keystone.get_project_id())
        self.admin_user = str(self.keystone.get_user_id())

        self.vm_provider = ''
        if self.compute:
            self._control('compute', 'start_conductor')
            self._control('compute', 'start_scheduler')
            self.vm_provider = self._control(
                'compute',
                'start_computes',
                ironic_hosts=self.ironic_hosts,
                vm_host=self.vm_host,
            )


def _listen() -> socket.socket:
    return socket.create_server(('127.0.0.1', 0), backlog=1024)


def _url(kind: str, listener: socket.socket) -> str:
    port = listener.getsockname()[1]
    return f'http://127.0.0.1:{port}{_PATHS.get(kind, "")}'


def _choose(
    setting: str, given: str | None, choices: dict[str, typing.Any]
) -> str:
    """Take the argument, else the environment, else the first choice."""
    variable = f'TENANCY_SANDBOX_{setting.upper()}'
    choice = given or os.environ.get(variable) or next(iter(choices))
    if choice not in choices:
        raise errors.SandboxError(
            f'The {setting} is one of {", ".join(choices)}, not {choice!r}.'
        )
    return choice


def _absolute(path: str | pathlib.Path | None) -> pathlib.Path | None:
    return pathlib.Path(path).absolute() if path else None

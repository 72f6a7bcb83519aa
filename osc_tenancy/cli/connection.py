"""The cloud that a command is about: a login made on first use, or a file."""

from collections.abc import Callable, Iterator
import contextlib
import functools
import logging
import signal
from typing import Any

from keystoneauth1.exceptions import ClientException, HttpError
from openstack.exceptions import SDKException
from osc_lib.exceptions import CommandError

from osc_tenancy import errors
from osc_tenancy.cli.console import Console
from osc_tenancy.cli.options import Connecting
from osc_tenancy.cloud import transport
from osc_tenancy.cloud.login import Login
from osc_tenancy.cloud.reader import Choose, Reader, Wanted
from osc_tenancy.cloud.run import Run
from osc_tenancy.cloud.services import Services
from osc_tenancy.cloud.signals import Signals
from osc_tenancy.cloud.turn import Turn, take
from osc_tenancy.core.state.snapshot import Snapshot
from osc_tenancy.files import snapshots

LOG = logging.getLogger(__name__)

DEFAULT_TIMEOUT = 60
_TIMEOUTS_A_LOGIN = 3


class Connection:
    def __init__(
        self,
        shell: Any,
        log_in: Callable[[], None],
        options: Connecting,
        command: str,
        signals: Signals,
    ) -> None:
        """``log_in`` has the ``openstack`` shell make its usual login."""
        self._shell, self._log_in, self._options = shell, log_in, options
        self.command, self._signals = command, signals
        self._run: Run | None = None
        self.is_a_file = bool(options.snapshot)

    @functools.cached_property
    def timeout(self) -> float:
        given = self._shell.cloud.config.get('api_timeout')
        return float(given or 0) or DEFAULT_TIMEOUT

    @property
    def has_a_login(self) -> bool:
        return bool(self._shell.cloud.config.get('auth', {}).get('auth_url'))

    @functools.cached_property
    def services(self) -> Services:
        run = self._run = Run(self._options.concurrency, self._signals)
        LOG.info('Global request ID: %s', run.request_id)
        timeout = self._shell.options.api_timeout = self.timeout

        def as_the_shell_does() -> Login:
            self._log_in()
            return Login(self._shell.cloud, run)

        main = _log_in(self._shell.cloud.name, as_the_shell_does, timeout, run)
        if not (name := self._options.baremetal_cloud):
            return Services(run, main)
        baremetal = _log_in(
            name, lambda: Login(self._other_cloud(name), run), timeout, run
        )
        return Services(run, main, baremetal)

    def snapshot(
        self, wanted: Wanted | Choose, to_write: bool = False
    ) -> Snapshot:
        if self._options.snapshot:
            return snapshots.load(self._options.snapshot)
        return Reader(self.services, wanted).everything(to_write)

    def turn(
        self, console: Console
    ) -> contextlib.AbstractContextManager[Turn]:
        """Hold the cloud's lock, which every command that writes must."""
        return take(
            self.services,
            self.command,
            self._options.lock_timeout,
            lambda holder: console.say_on_a_terminal(
                f"Waiting for {holder}, which has the cloud's lock."
            ),
        )

    def require_cloud(self, identity: str, path: str) -> None:
        if identity != self.services.identity:
            raise errors.TenancyError(
                f'{path} is from another cloud or region: {identity}, while '
                f'this one is {self.services.identity} (Keystone service '
                'ID/region).'
            )

    def close(self) -> None:
        """Stop any reads in flight, which the process would wait for."""
        if self._run:
            self._run.stopping.set()

    def _other_cloud(self, name: str) -> Any:
        other, main = self._shell.cloud_config.get_one(name), self._shell.cloud
        for key in 'api_timeout', 'region_name':
            other.config[key] = other.config.get(key) or main.config.get(key)
        return other


def _log_in(
    cloud: str, attempt: Callable[[], Login], timeout: float, run: Run
) -> Login:
    """Log in, waiting for a Keystone that is busy, and explain a failure."""

    def is_busy(error: BaseException) -> bool:
        return isinstance(error, HttpError) and error.http_status in (429, 503)

    try:
        return transport.retrying(is_busy, timeout, run.stopping)(
            _in_time(timeout)(attempt)
        )
    except (ClientException, SDKException, CommandError) as error:
        raise errors.TenancyError(
            f'Could not log in to cloud {cloud!r}: {error}'
        ) from error


@contextlib.contextmanager
def _in_time(timeout: float) -> Iterator[None]:
    """End a login that would never finish.

    If auth_url answers version discovery with 401, keystoneauth deadlocks on
    its own lock, and no request timeout ends that.
    """
    patience = _TIMEOUTS_A_LOGIN * timeout

    def give_up(_number: int, _frame: object) -> None:
        raise CommandError(
            f'no token came in {patience:g} s. Is auth_url right?'
        )

    previous = signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, patience)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)

"""One run of one command: its choices, its cloud, its signals and its end."""

import argparse
from collections.abc import Callable, Iterator
import contextlib
import functools
import gc
import os
import shlex
import signal
from typing import Any

from keystoneauth1 import exceptions as ksa_exceptions
from openstack import exceptions as sdk_exceptions
from osc_lib import exceptions as osc_exceptions

from osc_tenancy import errors
from osc_tenancy.cli import choices, report, stated
from osc_tenancy.cloud import reader
from osc_tenancy.cloud.login import Login
from osc_tenancy.cloud.run import Run
from osc_tenancy.cloud.services import Services
from osc_tenancy.core.state.snapshot import Snapshot
from osc_tenancy.files import documents, metrics
from osc_tenancy.v1 import base, flags

DEFAULT_TIMEOUT = 60
_TIMEOUTS_A_LOGIN = 3

_ABOUT_THE_CLOUD = (
    *flags.JUDGING,
    *flags.NARROWING,
    *flags.CONNECTING,
    flags.SNAPSHOT,
)


class Invocation:
    def __init__(
        self, command: base.Command, args: argparse.Namespace
    ) -> None:
        self.command, self.args = command, args
        self.app: Any = command.app
        self.output = report.Output(args, self.app.stdout, self.app.stderr)
        self.metrics = metrics.Metrics(
            (command.cmd_name or '').removeprefix('tenancy ')
        )
        self.plan_shown = False
        self._run: Run | None = None
        self._metrics_file: str | None = getattr(args, 'metrics_file', None)

    def run(self, work: Callable[[], report.Report]) -> int:
        exit_code = report.EXIT_ERROR
        # A fleet is many small objects and few cycles; look for those rarely.
        gc.set_threshold(200_000)
        try:
            with _signals_as_exceptions():
                self._metrics_file = self.chosen.metrics_file
                done = work()
            self.output.summarise(done)
            exit_code = done.exit_code
        except errors.TenancyError as error:
            self.output.say(str(error))
        except errors.Interrupted as interruption:
            self.output.say('Interrupted.')
            exit_code = interruption.exit_code
        except (LookupError, TypeError, AttributeError) as error:
            # The shell would print no more than the missing key.
            raise errors.TenancyError(
                f'Unexpected {error!r}; --debug shows where.'
            ) from error
        finally:
            if self._run:
                self._run.stopping.set()  # Or exit would wait for readers.
            if self._metrics_file:
                self.metrics.write(self._metrics_file, exit_code)
        return exit_code

    @functools.cached_property
    def chosen(self) -> argparse.Namespace:
        block = self.app.cloud.config.get('tenancy')
        return choices.merge(self.args, self.command.accepts, block)

    @functools.cached_property
    def stated(self) -> stated.Stated:
        return stated.Stated(self.chosen)

    @functools.cached_property
    def services(self) -> Services:
        run = self._run = Run(self.chosen.concurrency)
        timeout = float(self.app.cloud.config.get('api_timeout') or 0)
        if not timeout:
            timeout = self.app.options.api_timeout = DEFAULT_TIMEOUT
        with _logging_in(self.app.cloud.name, timeout):
            main = Login(self._shell_region(), run)
        if not (name := self.chosen.baremetal_cloud):
            return Services(run, main)
        with _logging_in(name, timeout):
            return Services(run, main, Login(self._other_region(name), run))

    def snapshot(self, wanted: reader.Wanted) -> Snapshot:
        if self.chosen.snapshot:
            return documents.load_snapshot(self.chosen.snapshot)
        return reader.Reader(self.services, wanted).everything()

    def require_cloud(self, cloud: str, path: str) -> None:
        if cloud != self.services.identity:
            raise errors.TenancyError(
                f'{path} is from another cloud or region: {cloud}, while this '
                'one is '
                f'{self.services.identity} (Keystone service ID/region).'
            )

    def command_line(self, command: str, *more: str) -> str:
        """Return another of our commands, about the same cloud and scope."""
        cloud = self.app.options.cloud
        words = ['openstack']
        if cloud and cloud != os.environ.get('OS_CLOUD'):
            words.append(f'--os-cloud {shlex.quote(cloud)}')
        region = self.app.options.region_name
        if region and region != os.environ.get('OS_REGION_NAME'):
            words.append(f'--os-region-name {shlex.quote(region)}')
        words += 'tenancy', command
        words += choices.as_typed(self.args, _ABOUT_THE_CLOUD)
        return ' '.join([*words, *more])

    def _shell_region(self) -> Any:
        """Have the shell log in, as it does before other commands start."""
        self.command.auth_required = True
        self.app.prepare_to_run_command(self.command)
        return self.app.cloud

    def _other_region(self, name: str) -> Any:
        region, main = self.app.cloud_config.get_one(name), self.app.cloud
        for key in 'api_timeout', 'region_name':
            region.config[key] = region.config.get(key) or main.config.get(key)
        return region


@contextlib.contextmanager
def _logging_in(cloud: str, timeout: float) -> Iterator[None]:
    """Explain a failed login, and end one that would never finish.

    keystoneauth waits for its own lock if version discovery answers 401.
    """
    patience = _TIMEOUTS_A_LOGIN * timeout

    def give_up(_number: int, _frame: object) -> None:
        raise osc_exceptions.CommandError(
            f'no token came in {patience:g} s. Is auth_url right?'
        )

    previous = signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, patience)
    try:
        yield
    except (
        ksa_exceptions.ClientException,
        sdk_exceptions.SDKException,
        osc_exceptions.CommandError,
    ) as error:
        raise errors.TenancyError(
            f'Could not log in to cloud {cloud!r}: {error}'
        ) from error
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


@contextlib.contextmanager
def _signals_as_exceptions() -> Iterator[None]:
    def interrupt(number: int, _frame: object) -> None:
        # A second signal ends the process at once.
        signal.signal(number, signal.SIG_DFL)
        raise errors.Interrupted(number)

    previous = {
        n: signal.signal(n, interrupt) for n in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in previous.items():
            if signal.getsignal(number) is interrupt:
                signal.signal(number, handler)

"""How every command ends: with a summary, an exit code and its metrics."""

from collections.abc import Callable, Iterator
import contextlib
import gc
import signal
import time
from typing import Any

from osc_tenancy import errors
from osc_tenancy.cli.console import Console
from osc_tenancy.cli.report import Report
from osc_tenancy.core import exit_codes


def run(
    work: Callable[[], Report],
    console: Console,
    metrics_file: str | None,
    command: str,
    cloud: Any,
) -> int:
    started = time.monotonic()
    report = Report(None, exit_code=exit_codes.ERROR)
    # A cloud is many small objects with no cycles. By default the garbage
    # collector would keep scanning them in vain.
    gc.set_threshold(200_000)
    try:
        with _signals_as_exceptions():
            report = work()
        console.summarise(report)
    except errors.TenancyError as error:
        console.say(str(error))
    except errors.Interrupted as interruption:
        console.say('Interrupted.')
        report = Report(None, exit_code=interruption.exit_code)
    except Exception as error:
        # The shell prints only str(error), which for these says too little.
        if isinstance(
            error, LookupError | TypeError | AttributeError
        ) or not str(error):
            raise errors.TenancyError(errors.describe(error)) from error
        raise
    finally:
        if metrics_file:
            from osc_tenancy.files import metrics

            metrics.write(
                metrics_file,
                metrics.Source(
                    command, cloud.name or '', cloud.get_region_name() or ''
                ),
                metrics.Figures(
                    report.exit_code
                    in (exit_codes.CLEAN, exit_codes.FINDINGS),
                    time.monotonic() - started,
                    report.findings,
                    report.repaired,
                    report.outcomes,
                ),
            )
    return report.exit_code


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

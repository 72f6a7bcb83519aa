"""What a command is given, and how it ends: summary, exit code, metrics."""

from collections.abc import Callable
import gc
import time
from typing import Any, NamedTuple

from osc_tenancy import errors
from osc_tenancy.cli.connection import Connection
from osc_tenancy.cli.console import Console
from osc_tenancy.cli.criteria import Criteria
from osc_tenancy.cli.options import Options
from osc_tenancy.cli.report import Report
from osc_tenancy.cloud.signals import Signals
from osc_tenancy.core import exit_codes


class Invocation(NamedTuple):
    """One run of a command."""

    options: Options
    connection: Connection
    console: Console

    def criteria(self) -> Criteria:
        return Criteria(self.options.given, self.options.nova_files)


def run(
    work: Callable[[Signals], Report],
    console: Console,
    metrics_file: str | None,
    command: str,
    cloud: Any,
) -> int:
    started, signals = time.monotonic(), Signals()
    report = Report(None, exit_code=exit_codes.ERROR)
    # A cloud is many small objects with no cycles. By default the garbage
    # collector would keep scanning them in vain.
    gc.set_threshold(200_000)
    try:
        with signals.handled():
            report = work(signals)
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
                    report.monitored,
                ),
            )
    return report.exit_code

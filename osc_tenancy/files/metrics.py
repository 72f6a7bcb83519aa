"""A run's figures, for the Prometheus node exporter's textfile collector."""

import collections
import dataclasses
import time

from osc_tenancy.core.findings.catalogue import Code, Finding
from osc_tenancy.core.plan.outcomes import Outcome, Result
from osc_tenancy.files import documents


@dataclasses.dataclass
class Metrics:
    command: str
    started: float = dataclasses.field(default_factory=time.monotonic)
    # None until known: a run that could not tell must not report zeros.
    found: list[Finding] | None = None
    outcomes: list[Outcome] | None = None

    def write(self, path: str, exit_code: int) -> None:
        import prometheus_client  # Slow to import, and few runs need it.

        registry = prometheus_client.CollectorRegistry()

        def gauge(
            name: str, meaning: str, *labels: str
        ) -> prometheus_client.Gauge:
            return prometheus_client.Gauge(
                f'osc_tenancy_{name}',
                meaning,
                ['command', *labels],
                registry=registry,
            )

        for name, meaning, value in (
            (
                'run_completed',
                '1 if the run read the whole cloud and no write failed.',
                exit_code in (0, 3),
            ),
            (
                'run_duration_seconds',
                'How long the run took.',
                time.monotonic() - self.started,
            ),
            ('run_timestamp_seconds', 'When the run ended.', time.time()),
        ):
            gauge(name, meaning).labels(self.command).set(value)
        if self.found is not None:
            by_code = collections.Counter(
                finding.code for finding in self.found
            )
            counts = gauge(
                'findings', 'Findings that remain.', 'severity', 'code'
            )
            for code in Code:
                counts.labels(self.command, code.severity, code).set(
                    by_code[code]
                )
        if self.outcomes is not None:
            by_result = collections.Counter(
                each.result for each in self.outcomes
            )
            counts = gauge(
                'changes', 'Changes, by what became of them.', 'result'
            )
            for result in Result:
                counts.labels(self.command, result).set(by_result[result])
        with documents.replacing(path) as target:
            prometheus_client.write_to_textfile(str(target), registry)

"""A run's figures, for the Prometheus node exporter's textfile collector."""

import collections
import time

from osc_tenancy.core.findings.catalogue import Code, Finding
from osc_tenancy.core.plan.outcomes import Outcome, Result
from osc_tenancy.files import documents


def write(
    path: str,
    command: str,
    completed: bool,
    seconds: float,
    findings: list[Finding] | None,
    outcomes: list[Outcome] | None,
) -> None:
    """Write the file. What is None is left out, so as not to read as zero."""
    import prometheus_client  # It is slow to import, and few runs need it.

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
            completed,
        ),
        ('run_duration_seconds', 'How long the run took.', seconds),
        ('run_timestamp_seconds', 'When the run ended.', time.time()),
    ):
        gauge(name, meaning).labels(command).set(value)
    if findings is not None:
        by_code = collections.Counter(finding.code for finding in findings)
        counts = gauge('findings', 'Findings that remain.', 'severity', 'code')
        for code in Code:
            counts.labels(command, code.severity, code).set(by_code[code])
    if outcomes is not None:
        by_result = collections.Counter(each.result for each in outcomes)
        counts = gauge('changes', 'Changes, by what became of them.', 'result')
        for result in Result:
            counts.labels(command, result).set(by_result[result])
    with documents.replacing(path) as target:
        prometheus_client.write_to_textfile(str(target), registry)

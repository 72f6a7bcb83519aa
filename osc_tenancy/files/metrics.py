"""A run's figures, for the Prometheus node exporter's textfile collector."""

import collections
from collections.abc import Iterable, Iterator
import contextlib
import datetime
import fcntl
import os
import pathlib
import time
from typing import NamedTuple, override

# This takes a while to import, so import this module only to write.
from prometheus_client import Metric, generate_latest
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.registry import Collector

from osc_tenancy.core.audit import Monitored
from osc_tenancy.core.findings.catalogue import Code, Finding
from osc_tenancy.core.plan.outcomes import Outcome, Result
from osc_tenancy.files import documents
from osc_tenancy.flags import MODES

_PREFIX = 'osc_tenancy_'
_ENDED = 'run_timestamp_seconds'
_MEANINGS = {
    'run_completed': '1 if the run read the whole cloud and no write failed.',
    'run_duration_seconds': 'How long the run took.',
    _ENDED: 'When the run ended.',
    'findings': 'Findings that remain.',
    'repaired': 'Findings that the run repaired.',
    'changes': 'Changes, by what became of them.',
    'enforced': '1 if the scheduler has this mode, as last probed or stated.',
    'checked_timestamp_seconds': 'When the scheduler last passed a check.',
    'check_interval_seconds': 'The most time that should pass between checks.',
}
# The figures of an audit that was run once by hand must not raise alerts for
# ever. They are dropped when they are this old and a newer run has succeeded.
_SUPERSEDED_SECONDS = 20 * 60


class Source(NamedTuple):
    """The labels that tell one cron job's series from another's."""

    command: str
    cloud: str
    region: str


class Figures(NamedTuple):
    completed: bool
    seconds: float
    # What is None is left out, so as not to be read as zero.
    findings: list[Finding] | None
    repaired: list[Finding] | None
    outcomes: list[Outcome] | None
    monitored: Monitored | None = None


class _Sample(NamedTuple):
    name: str
    labels: dict[str, str]
    value: float

    @property
    def source(self) -> Source | None:
        """Return None for a sample of release 0.1.0, which had no region."""
        if 'region' not in self.labels:
            return None
        return Source(*(self.labels.get(name, '') for name in Source._fields))


def write(path: str, source: Source, figures: Figures) -> None:
    """Replace this source's series, and keep those of other runs."""
    with documents.replacing(path) as target, _locked(target.parent):
        others = list(_others(_read(target), source, figures.completed))
        text = generate_latest(_Samples([*others, *_samples(source, figures)]))
        # The node exporter runs as another user, whatever our umask is.
        documents.write_whole(target, text, mode=0o644)


def _samples(source: Source, figures: Figures) -> Iterator[_Sample]:
    labels = source._asdict()
    yield _Sample('run_completed', labels, figures.completed)
    yield _Sample('run_duration_seconds', labels, figures.seconds)
    yield _Sample(_ENDED, labels, time.time())
    for name, found in (
        ('findings', figures.findings),
        ('repaired', figures.repaired),
    ):
        if found is not None:
            by_code = collections.Counter(finding.code for finding in found)
            for code in Code:
                kind = {'severity': str(code.severity), 'code': code.value}
                yield _Sample(name, labels | kind, by_code[code])
    if figures.outcomes is not None:
        by_result = collections.Counter(
            each.result for each in figures.outcomes
        )
        for result in Result:
            yield _Sample(
                'changes', labels | {'result': result.value}, by_result[result]
            )
    if figures.monitored:
        yield from _of_the_scheduler(labels, *figures.monitored)


def _of_the_scheduler(
    labels: dict[str, str],
    modes: list[str] | None,
    checked_at: datetime.datetime | None,
    interval: datetime.timedelta | None,
) -> Iterator[_Sample]:
    if modes is not None:
        for mode in MODES:
            yield _Sample('enforced', labels | {'mode': mode}, mode in modes)
    checked = checked_at.timestamp() if checked_at else 0
    yield _Sample('checked_timestamp_seconds', labels, checked)
    if interval:
        seconds = interval.total_seconds()
        yield _Sample('check_interval_seconds', labels, seconds)


def _others(
    old: list[_Sample], source: Source, completed: bool
) -> Iterator[_Sample]:
    dropped = {None, source} | {
        theirs
        for sample in old
        if completed
        and sample.name == _ENDED
        and sample.value < time.time() - _SUPERSEDED_SECONDS
        and (theirs := sample.source)
        and (theirs.cloud, theirs.region) == (source.cloud, source.region)
    }
    return (sample for sample in old if sample.source not in dropped)


def _read(path: pathlib.Path) -> list[_Sample]:
    try:
        return [
            _Sample(name, sample.labels, sample.value)
            for family in text_string_to_metric_families(path.read_text())
            for sample in family.samples
            if (name := sample.name.removeprefix(_PREFIX)) in _MEANINGS
        ]
    except FileNotFoundError, ValueError:
        return []  # A damaged file must not stop the alerts from recovering.


class _Samples(Collector):
    def __init__(self, samples: list[_Sample]) -> None:
        self._samples = samples

    @override
    def collect(self) -> Iterable[Metric]:
        families: dict[str, Metric] = {}
        for name, labels, value in self._samples:
            full = _PREFIX + name
            if name not in families:
                families[name] = Metric(full, _MEANINGS[name], 'gauge')
            families[name].add_sample(full, labels, value)
        return families.values()


@contextlib.contextmanager
def _locked(folder: pathlib.Path) -> Iterator[None]:
    """Keep two runs that end together from losing each other's series."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)

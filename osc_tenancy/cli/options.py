"""A run's options as typed values: flags, over the block, over defaults."""

from collections.abc import Collection
import datetime
import os
from typing import NamedTuple

from osc_tenancy import errors, flags
from osc_tenancy.cli import block
from osc_tenancy.core.findings.catalogue import Severity
from osc_tenancy.core.plan.selection import Selection
from osc_tenancy.core.state import layers
from osc_tenancy.core.state.belief import Checking
from osc_tenancy.core.state.settings import Settings

# These are two ways to say what Nova enforces, so a flag for either replaces
# both in the block.
_MECHANISM = frozenset(['scheduler', 'nova-conf'])
# With one of these, a run may see something else than cron does.
_ALTERS_THE_VIEW = frozenset(
    [
        *(flag.name for flag in (*flags.JUDGING, *flags.NARROWING)),
        'snapshot',
        'plan',
    ]
)


class Connecting(NamedTuple):
    baremetal_cloud: str | None
    concurrency: int
    lock_timeout: float
    snapshot: str | None


class NovaFiles(NamedTuple):
    nova_conf: tuple[str, ...]
    provider_config: str | None
    max_placement_results: int | None


class Writing(NamedTuple):
    dry_run: bool | None
    yes: bool | None
    journal: str | None
    journal_dir: str | None
    reason: str | None


class Period(NamedTuple):
    since: datetime.datetime | None
    until: datetime.datetime | None


class Healing(NamedTuple):
    max_revoke: float
    plan: str | None
    save_plan: str | None


class Reporting(NamedTuple):
    fail_on: str
    metrics_file: str | None
    long: bool | None

    @property
    def failing_severity(self) -> Severity:
        return Severity[self.fail_on.upper()]


class Options(NamedTuple):
    connecting: Connecting
    nova_files: NovaFiles
    writing: Writing
    healing: Healing
    reporting: Reporting
    period: Period
    #: All that flags and the block gave, as text. The rest of the settings
    #: take shape only once the cloud is read: see ``Criteria``.
    given: flags.Values
    #: What flags alone gave.
    typed: flags.Values


def merge(
    typed: flags.Values, in_block: object, accepted: Collection[flags.Flag]
) -> Options:
    """What a command does not take as a flag, it ignores in the block too."""
    given = {
        name: texts
        for name, texts in block.parse(in_block).items()
        if flags.ALL[name] in accepted
        and (name not in _MECHANISM or _MECHANISM.isdisjoint(typed))
    } | dict(typed)
    if all(map(given.get, _MECHANISM)):
        raise errors.TenancyError(
            'Give either --scheduler or --nova-conf, not both.'
        )
    return Options(
        flags.build(Connecting, given),
        flags.build(NovaFiles, given),
        flags.build(Writing, given),
        flags.build(Healing, given),
        flags.build(Reporting, given),
        flags.build(Period, given),
        {name: texts for name, texts in given.items() if texts},
        typed,
    )


def metrics_file(typed: flags.Values, in_block: object) -> str | None:
    """Return the file, even if the block is faulty, to report that failure.

    The block's file feeds alerts. So it is never written by a run that sees
    only part of the cloud, or that judges by other settings than the block's.
    """
    [path] = typed.get('metrics-file', [None])
    theirs = in_block.get('metrics_file') if isinstance(in_block, dict) else 0
    if not isinstance(theirs, str) or (path and _real(path) != _real(theirs)):
        return path
    try:
        settings = block.parse(in_block)
    except errors.TenancyError:
        settings = {}
    differing = {
        name
        for name in _ALTERS_THE_VIEW.intersection(typed)
        if {*typed[name]} != {*settings.get(name, ())}
    }
    # Saying what Nova enforces is no what-if, unless the block says it too.
    if _MECHANISM.isdisjoint(settings):
        differing -= _MECHANISM
    is_a_dry_run = 'true' in {**settings, **typed}.get('dry-run', ())
    return None if differing or is_a_dry_run else theirs


def _real(path: str) -> str:
    return os.path.realpath(os.path.expanduser(path))


def _check_the_table() -> None:
    """Fail at import if a flag sets no field, or the two defaults differ."""
    options = merge({}, None, ())
    assert layers.applied(Settings(), flags.DEFAULTS) == Settings()
    assert flags.applied(Selection(), flags.DEFAULTS) == Selection()
    assert flags.applied(Checking(), flags.DEFAULTS) == Checking()
    classes = *map(type, options), Settings, Selection, Checking
    unused = flags.ALL.keys() - {
        f.name for c in classes for f, _ in flags.of(c)
    }
    assert not unused, f'no class takes the value of {unused}'


_check_the_table()

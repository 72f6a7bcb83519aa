"""Making the check that is due, and recording what it shows."""

import datetime
from typing import NamedTuple

from msgspec.structs import replace

from osc_tenancy import errors
from osc_tenancy.cli.connection import Connection
from osc_tenancy.cli.console import Console
from osc_tenancy.cloud.probe.prober import Checked, Prober
from osc_tenancy.cloud.turn import Turn
from osc_tenancy.core.audit import Audit
from osc_tenancy.core.probe import Agreement, LightCheck
from osc_tenancy.core.state import labels, probes, record, stored
from osc_tenancy.core.state.belief import Check, Trouble
from osc_tenancy.core.state.record import Record
from osc_tenancy.core.state.snapshot import Aggregate, Snapshot

_SUSPICIONS = Trouble.DOUBTED, Trouble.STRANGER_LANDED


class Due(NamedTuple):
    check: Check
    light: LightCheck = LightCheck([])
    #: Something suggests that the scheduler has changed.
    is_suspected: bool = False

    @classmethod
    def after(cls, audit: Audit) -> Due | None:
        belief = audit.belief
        if not belief.due:
            return None
        is_suspected = not belief.troubles.isdisjoint(_SUSPICIONS)
        return cls(belief.due, audit.light_check, is_suspected)


class Checks:
    """The checks of one turn."""

    def __init__(
        self, connection: Connection, console: Console, turn: Turn
    ) -> None:
        self._connection, self._console, self._turn = connection, console, turn
        self._agreement: Agreement | None = None
        self._leftovers: tuple[str, ...] = ()
        #: The cloud's aggregates, as they were before the last check.
        self.found: list[Aggregate] = []
        self.record = Record()

    def make(self, due: Due) -> str | None:
        """Make a check. If a full probe fails, return why."""
        services = self._connection.services
        # A snapshot leaves out the aggregates of killed probes.
        self.found = services.nova.aggregates()
        self._settings = self._turn.begin(self.found)
        self.record = record.read([self._settings], salvaging=True)
        prober = Prober(services, self.found, self._connection.timeout)
        if due.check is Check.LIGHT:
            self._light(prober, due.light)
            return None
        return self._full(prober, due.is_suspected)

    def brought_up_to_date(self, snapshot: Snapshot) -> Snapshot:
        """Return a snapshot of this turn, with what the checks changed."""
        return replace(
            stored.put(snapshot, self._settings),
            taken_at=_now().isoformat(),
            killed_probes=self._leftovers,
        )

    def _light(self, prober: Prober, check: LightCheck) -> None:
        old, now = self.record, _now()
        assert old.probe, 'a light check compares with a probe'
        result = self._result(prober.light(check, old.probe))
        if isinstance(result, Agreement):
            self._agreement = result
            new = old._replace(check_failed_at=None, check_refused_at=None)
            if result is Agreement.SAME:
                self._store(new._replace(checked_at=now))
            else:
                self._store(new._replace(doubted_at=now))
            return
        if isinstance(result, errors.ServiceError) and not result.transient:
            self._store(old._replace(check_refused_at=now))
        else:
            self._store(old._replace(check_failed_at=now))
        # Cron mails what is said, so a lasting cause is told only once.
        if not (old.check_refused_at or old.check_failed_at):
            self._console.say(
                'A light check of the scheduler failed, so a full probe is '
                f'made each hour until one works: {result}'
            )

    def _full(self, prober: Prober, is_suspected: bool) -> str | None:
        now = _now()
        seen = self._result(prober.full(now))
        if isinstance(seen, errors.TenancyError):
            # It may end in a command, so no full stop is added.
            failure = f'Could not tell what the scheduler enforces: {seen}'
            self._store(self.record._replace(probe_failed_at=now), failure)
            return failure
        new = self.record.after_probe(
            seen,
            stored.values([self._settings]).get('scheduler'),
            is_suspected,
            keeps_doubt=self._agreement is Agreement.WEAKER,
        )
        if self._leftovers:
            new = new._replace(probe_failed_at=now)
        self._store(new, f'The scheduler enforces {labels.modes(seen.modes)}')
        return None

    def _result[T](self, checked: Checked[T]) -> T | errors.TenancyError:
        self._leftovers = ()
        if checked.leftover:
            self._console.say(checked.leftover)
        if checked.leftover or isinstance(checked.result, errors.TenancyError):
            names = (
                a.name for a in self._connection.services.nova.aggregates()
            )
            self._leftovers = tuple(sorted(filter(probes.is_a_name, names)))
        return checked.result

    def _store(self, new: Record, news: str = 'A check was made') -> None:
        try:
            self._settings = self._turn.store(
                record.edits(self._settings, new)
            )
        except errors.TenancyError as error:
            raise errors.TenancyError(
                f'{news.rstrip(".")}. That could not be recorded: {error}'
            ) from error
        self.record = new


def _now() -> datetime.datetime:
    return datetime.datetime.now(datetime.UTC).replace(microsecond=0)

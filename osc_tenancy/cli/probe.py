"""``tenancy probe``."""

from osc_tenancy import errors
from osc_tenancy.cli.checks import Checks, Due
from osc_tenancy.cli.connection import Connection
from osc_tenancy.cli.console import Console
from osc_tenancy.cli.report import Cell, Report, Table
from osc_tenancy.core import exit_codes, next_step
from osc_tenancy.core.findings import scheduler
from osc_tenancy.core.state import record, stored
from osc_tenancy.core.state.aggregates import MARKER_KEY, POOL_MARKER
from osc_tenancy.core.state.belief import Check
from osc_tenancy.core.state.entitlement import Rules
from osc_tenancy.core.state.record import Observation
from osc_tenancy.core.state.settings import Scheduler

_COLUMNS = 'modes', 'not_seen', 'probed_at'
_HOST_FILTER = 'host-filter: no probe can see it, so state it if you use it'
_OWNER_FILTER = (
    'owner-filter: it answers only if it is first in enabled_filters'
)


def run_probe(connection: Connection, console: Console) -> Report:
    console.require_columns(_COLUMNS)
    with connection.turn(console) as turn:
        checks = Checks(connection, console, turn)
        if failure := checks.make(Due(Check.FULL)):
            raise errors.Inconclusive(failure)
    seen, found = checks.record.probe, checks.found
    assert seen, 'it has just been recorded'
    not_seen = [_HOST_FILTER]
    if 'owner-filter' not in seen.modes:
        not_seen.append(_OWNER_FILTER)
    row = [modes_cell(seen, console), not_seen, seen.at.isoformat()]
    table = Table(_COLUMNS, [row])
    if seen.strongest:
        weakened = scheduler.weakened(
            *(
                Scheduler.from_modes(modes, Rules())
                for modes in (seen.modes, seen.strongest)
            )
        )
        step = next_step.following(weakened.remedy, console.command_line)
        return Report(table, [weakened.problem, step], exit_codes.FINDINGS)
    has_a_pool = any(a.metadata.get(MARKER_KEY) == POOL_MARKER for a in found)
    expected = stored.values(found).get('scheduler', ())
    step = next_step.after_probe(
        seen.modes, expected, has_a_pool, console.command_line
    )
    is_enough = record.strength(seen.modes) >= record.strength(expected)
    return Report(
        table,
        [step],
        exit_codes.CLEAN if seen.modes and is_enough else exit_codes.FINDINGS,
    )


def modes_cell(seen: Observation, console: Console) -> Cell:
    """In a table, an empty cell would not say that nothing was found."""
    if seen.modes or console.lists_all:
        return list(seen.modes)
    return 'none: nothing that a probe can see is enforced'

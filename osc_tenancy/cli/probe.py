"""``tenancy probe``, and the same probe when heal calls for it."""

from osc_tenancy import errors
from osc_tenancy.cli.connection import Connection
from osc_tenancy.cli.console import Console
from osc_tenancy.cli.report import Cell, Report, Table
from osc_tenancy.cloud.probe import prober
from osc_tenancy.cloud.turn import Turn
from osc_tenancy.core import exit_codes, next_step
from osc_tenancy.core.state import labels, stored
from osc_tenancy.core.state.aggregates import MARKER_KEY, POOL_MARKER
from osc_tenancy.core.state.snapshot import Aggregate
from osc_tenancy.core.state.stored import Observation

_COLUMNS = 'modes', 'not_seen', 'probed_at'
_HOST_FILTER = 'host-filter: no probe can see it, so state it if you use it'
_OWNER_FILTER = (
    'owner-filter: it answers only if it is first in enabled_filters'
)


def run(connection: Connection, console: Console) -> Report:
    console.require_columns(_COLUMNS)
    with connection.turn(console) as turn:
        found = connection.services.nova.aggregates()
        turn.begin(found)
        seen = stored.observation([observe(connection, console, turn, found)])
    assert seen, 'it has just been recorded'
    not_seen = [_HOST_FILTER] + [_OWNER_FILTER] * (
        'owner-filter' not in seen.modes
    )
    row: list[Cell] = [list(seen.modes), not_seen, seen.at.isoformat()]
    has_a_pool = any(a.metadata.get(MARKER_KEY) == POOL_MARKER for a in found)
    return Report(
        Table(_COLUMNS, [row]),
        [next_step.after_probe(seen.modes, has_a_pool, console.command_line)],
        exit_codes.CLEAN if seen.modes else exit_codes.FINDINGS,
    )


def observe(
    connection: Connection,
    console: Console,
    turn: Turn,
    found: list[Aggregate],
) -> Aggregate:
    """Probe, and return the settings aggregate with the result in it."""
    services = connection.services
    result, leftovers = prober.run(services, found, connection.timeout)
    for line in leftovers:
        console.say(line)
    if not isinstance(result, Observation):
        cause = str(result).rstrip('.')
        raise errors.Inconclusive(
            f'Could not tell what the scheduler enforces: {cause}.'
        )
    try:
        return turn.store(stored.edits_to_record(result))
    except errors.TenancyError as error:
        raise errors.TenancyError(
            f'The scheduler enforces {labels.modes(result.modes)}, '
            f'but that could not be recorded: {error}'
        ) from error

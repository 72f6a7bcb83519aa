"""``tenancy settings set``, ``unset`` and ``show``."""

from collections.abc import Collection

from osc_tenancy import errors, flags
from osc_tenancy.cli import probe
from osc_tenancy.cli.connection import Connection
from osc_tenancy.cli.console import Console
from osc_tenancy.cli.report import Cell, Report, Table
from osc_tenancy.cli.running import Invocation
from osc_tenancy.cloud.reader import Wanted
from osc_tenancy.core.state import layers, record, stored


def set_some(run: Invocation) -> Report:
    # Only what was typed is stored, and nothing from clouds.yaml.
    values = run.options.typed
    if values.keys().isdisjoint(flags.STORED):
        raise errors.TenancyError('Give at least one setting to store.')
    if any(flags.ALL[name].takes.names for name in values):
        snapshot = run.connection.snapshot(Wanted(traits=False, hosts=False))
        values = layers.looked_up(values, snapshot)
    values = {k: v for k, v in values.items() if k in flags.STORED}
    return _store(values, run.connection, run.console)


def unset(run: Invocation, names: Collection[str]) -> Report:
    if not names:
        raise errors.TenancyError('Give at least one setting to remove.')
    return _store(dict.fromkeys(names, ()), run.connection, run.console)


def show(run: Invocation) -> Report:
    _, connection, console = run
    found = connection.services.nova.aggregates()
    values, known = stored.values(found), record.read(found)
    fields: dict[str, Cell] = {
        flag.key: list(values.get(name, ()))
        if flag.repeatable
        else min(values.get(name, ()), default=None)
        for name, flag in flags.STORED.items()
    }
    seen, checked_at = known.probe, known.checked_at
    fields['probed_modes'] = probe.modes_cell(seen, console) if seen else None
    fields['probed_at'] = seen.at.isoformat() if seen else None
    fields['checked_at'] = checked_at.isoformat() if checked_at else None
    return Report(Table(tuple(fields), [tuple(fields.values())]))


def _store(
    values: flags.Values, connection: Connection, console: Console
) -> Report:
    nova = connection.services.nova
    with connection.turn(console) as turn:
        found = nova.aggregates()
        if edits := stored.edits_to_set(stored.find(found), values):
            turn.begin(found)
            turn.store(edits)
            now = stored.find(nova.aggregates())
            if not now or stored.edited(now, edits) != now:
                raise errors.TenancyError(
                    'The settings were written, but not there when read back.'
                )
    summary = 'Every later audit and heal goes by this, from cron too.'
    return Report(None, [summary], newsworthy=False)

"""``tenancy settings set``, ``unset`` and ``show``."""

import argparse
from collections.abc import Collection

from osc_tenancy import errors
from osc_tenancy.cli import probe
from osc_tenancy.cli.connection import Connection
from osc_tenancy.cli.console import Console
from osc_tenancy.cli.report import Cell, Report, Table
from osc_tenancy.cli.stated import Given
from osc_tenancy.cloud.reader import Wanted
from osc_tenancy.core.state import record, stored


def set_some(
    typed: argparse.Namespace, connection: Connection, console: Console
) -> Report:
    given = Given(typed)
    if not given.values:
        raise errors.TenancyError('Give at least one setting to store.')
    values: stored.Values = given.values
    if given.names_projects:
        snapshot = connection.snapshot(Wanted(traits=False, hosts=False))
        values = given.looked_up(snapshot)
    return _store(values, connection, console)


def unset(
    names: Collection[str], connection: Connection, console: Console
) -> Report:
    if not names:
        raise errors.TenancyError('Give at least one setting to remove.')
    return _store(dict.fromkeys(names, ()), connection, console)


def show(connection: Connection, console: Console) -> Report:
    found = connection.services.nova.aggregates()
    values, known = stored.values(found), record.read(found)
    fields: dict[str, Cell] = {
        name.replace('-', '_'): list(values.get(name, ()))
        if storable.is_list
        else min(values.get(name, ()), default=None)
        for name, storable in stored.STORABLE.items()
    }
    seen, checked_at = known.probe, known.checked_at
    fields['probed_modes'] = probe.modes_cell(seen, console) if seen else None
    fields['probed_at'] = seen.at.isoformat() if seen else None
    fields['checked_at'] = checked_at.isoformat() if checked_at else None
    return Report(Table(tuple(fields), [tuple(fields.values())]))


def _store(
    values: stored.Values, connection: Connection, console: Console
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

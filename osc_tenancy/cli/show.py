"""``tenancy node show`` and ``tenancy project show``."""

import argparse

from msgspec.structs import replace

from osc_tenancy.cli import rows, summaries
from osc_tenancy.cli.connection import Connection
from osc_tenancy.cli.report import Cell, Report, Table
from osc_tenancy.cli.stated import Stated
from osc_tenancy.cloud.reader import Reader
from osc_tenancy.core import prognosis
from osc_tenancy.core.access.explain import Explainer
from osc_tenancy.core.audit import Audit
from osc_tenancy.core.findings.catalogue import Code, Finding
from osc_tenancy.core.state import labels, lookup
from osc_tenancy.core.state.enforcement import Enforcement
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.snapshot import Instance, Node, Snapshot

_MOST_FINDINGS = 10


def node(
    text: str, options: argparse.Namespace, connection: Connection
) -> Report:
    stated = Stated(options)
    wanted = stated.wanted(all_occupants=True)
    if options.snapshot:
        snapshot = stated.read(connection)
    else:
        snapshot = Reader(connection.services, wanted).some([text])
    # The host filter makes a node's fate depend on its neighbours, and
    # Placement's limit on the size of the fleet. Otherwise one node will do.
    judged_by = Enforcement(
        stated.outline(snapshot.aggregates), snapshot
    ).settings
    alone = not (judged_by.host_filter or judged_by.placement_limit)
    if not (alone or options.snapshot):
        snapshot = stated.read(connection, wanted)
    uuid = lookup.one('node', text, lookup.Lookup(snapshot).machines(text))
    if alone:
        snapshot = _only(snapshot, uuid)
    selection = replace(stated.selection, nodes=(uuid,))
    audit = Audit(snapshot, stated.settings(snapshot, whole=False), selection)
    found = [
        finding
        for finding in prognosis.findings(audit, options.max_revoke)
        if uuid in finding.nodes or uuid == finding.provider
    ]
    return _report(options, audit, _node_fields(audit, uuid), found)


def project(
    text: str, options: argparse.Namespace, connection: Connection
) -> Report:
    stated = Stated(options)
    snapshot = stated.read(connection, stated.wanted(all_occupants=True))
    selection = replace(stated.selection, projects=(text,))
    audit = Audit(snapshot, stated.settings(snapshot), selection)
    shown = audit.cloud.projects[
        lookup.one('project', text, lookup.Lookup(snapshot).projects(text))
    ]
    rules, explain = audit.settings.rules, Explainer(audit.verdicts)
    nodes = snapshot.nodes
    fields: dict[str, Cell] = {
        'id': shown.id,
        'name': shown.name,
        'enabled': shown.enabled,
        'owned': sum(rules.owner_of(each) == shown.id for each in nodes),
        'leased': sum(rules.lessee_of(each) == shown.id for each in nodes),
        'occupied': sum(
            bool(n.instance and n.instance.project == shown.id) for n in nodes
        ),
        'confinement': tuple(explain.confinement(shown.id)),
    }
    for heading, lines in explain.providers_by_verdict(shown.id).items():
        fields[heading] = tuple(lines)
    found = [
        finding
        for finding in prognosis.findings(audit, options.max_revoke)
        if finding.code is not Code.IGNORE_UNUSED
    ]
    return _report(options, audit, fields, found)


def _only(snapshot: Snapshot, machine: str) -> Snapshot:
    """Cut a snapshot down to what would be read for one node or VM host."""
    return replace(
        snapshot,
        nodes=tuple(n for n in snapshot.nodes if n.uuid == machine),
        providers=tuple(
            p
            for p in snapshot.providers
            if machine in (p.uuid, p.name) or p.kind == 'auxiliary'
        ),
    )


def _node_fields(audit: Audit, uuid: str) -> dict[str, Cell]:
    cloud, explain = audit.cloud, Explainer(audit.verdicts)
    if uuid in cloud.nodes:
        shown, providers = cloud.nodes[uuid], cloud.providers_of.get(uuid, [])
    else:
        providers = [cloud.providers[uuid]]
        shown = Node(uuid, cloud.providers[uuid].name)
    entitled = 'everyone (shared)'
    if claimants := audit.verdicts.ownership.claimants.get(uuid):
        named = claimants | audit.settings.rules.exempt_projects
        entitled = labels.projects(cloud, named.intersection(cloud.projects))
    usable = [p for p in providers if p.kind == 'compute']
    return {
        'id': shown.uuid,
        'name': shown.name,
        'owner': shown.owner,
        'lessee': shown.lessee,
        'automatic_lessee': shown.automatic_lessee,
        'entitled': entitled,
        'occupant': _occupant(cloud, shown.instance),
        'provider': tuple(provider.uuid for provider in providers),
        'reachable_by': tuple(
            way for p in usable for way in explain.ways_in(p)
        )
        or ('Nobody: Nova has no provider for it',),
        'locked_out': tuple(
            why for p in usable for why in explain.kept_out(p)
        ),
    }


def _occupant(cloud: CloudIndex, instance: Instance | None) -> str | None:
    if not instance:
        return None
    whose = 'unknown project'
    if instance.project:
        whose = labels.project(cloud, instance.project)
    return f'{whose}, instance {instance.uuid}'


def _report(
    options: argparse.Namespace,
    audit: Audit,
    fields: dict[str, Cell],
    found: list[Finding],
) -> Report:
    lines = [
        f'{f.severity} {f.code}: {rows.sentence(f)}'
        for f in found[:_MOST_FINDINGS]
    ]
    if len(found) > len(lines):
        lines.append(
            f'... and {len(found) - len(lines):,} more, which audit lists'
        )
    scheduler = audit.verdicts.settings.scheduler
    fields['scheduler'] = (
        (' and '.join(scheduler.modes) or 'none') if scheduler else 'not given'
    )
    fields['findings'] = tuple(lines)
    table = Table(tuple(fields), [tuple(fields.values())])
    return Report(table, summaries.caveats(audit, options.snapshot))

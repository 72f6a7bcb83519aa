"""``tenancy list``, ``tenancy node show`` and ``tenancy project show``."""

import msgspec

from osc_tenancy.cli import auditing, invocation, report, tables
from osc_tenancy.cloud import reader
from osc_tenancy.core.access import counts, explain
from osc_tenancy.core.audit import Audit
from osc_tenancy.core.findings import catalogue
from osc_tenancy.core.findings.catalogue import Code, Finding
from osc_tenancy.core.state import lookup
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.snapshot import Instance, Node

_MOST_FINDINGS = 10
_COUNTS = 'Owned', 'Leased', 'Reachable', 'Wrongly Reachable', 'Locked Out'


def list_projects(call: invocation.Invocation) -> report.Report:
    stated = call.stated
    snapshot = call.snapshot(stated.wanted._replace(traits=False))
    done = Audit(snapshot, stated.settings(snapshot))
    tallies = counts.by_project(done.survey)
    if call.output.compact:
        table = report.Table(
            (
                'Project',
                'Owned',
                'Leased',
                'Reachable',
                'Wrongly',
                'Locked Out',
            ),
            [
                (done.cloud.project_label(p.id), *counts)
                for p, *counts in tallies
            ],
        )
    else:
        table = report.Table(
            ('ID', 'Name', *_COUNTS),
            [(p.id, p.name, *counts) for p, *counts in tallies],
        )
    return report.Report(table, auditing.caveats(call, done))


def show_node(call: invocation.Invocation) -> report.Report:
    stated, text = call.stated, call.args.subject
    if call.chosen.snapshot or stated.wanted.hosts:
        snapshot = call.snapshot(stated.wanted)
    else:
        snapshot = reader.Reader(call.services, stated.wanted).some([text])
    uuid = lookup.one(
        'node', text, lookup.machines(CloudIndex(snapshot), text)
    )
    if not stated.wanted.hosts:
        # Only the host filter makes a node's fate depend on other nodes.
        snapshot = explain.only(snapshot, uuid)
    selection = msgspec.structs.replace(stated.selection, nodes=(uuid,))
    done = Audit(snapshot, stated.settings(snapshot, whole=False), selection)
    found = [f for f in done.findings if uuid in f.nodes or uuid == f.provider]
    return _one(call, done, _node_fields(done, uuid), found)


def show_project(call: invocation.Invocation) -> report.Report:
    stated, text = call.stated, call.args.subject
    snapshot = call.snapshot(stated.wanted)
    selection = msgspec.structs.replace(stated.selection, projects=(text,))
    done = Audit(snapshot, stated.settings(snapshot), selection)
    cloud, rules = done.cloud, done.settings.rules
    project = cloud.projects[
        lookup.one('project', text, lookup.projects(cloud, text))
    ]
    nodes = cloud.nodes.values()
    fields: dict[str, report.Cell] = {
        'id': project.id,
        'name': project.name,
        'enabled': project.enabled,
        'owned': sum(rules.owner_of(node) == project.id for node in nodes),
        'leased': sum(rules.lessee_of(node) == project.id for node in nodes),
        'occupied': sum(
            bool(n.instance and n.instance.project == project.id)
            for n in nodes
        ),
        'confinement': tuple(explain.confinement(done.survey, project.id)),
    }
    for heading, lines in explain.project_reach(
        done.survey, project.id
    ).items():
        fields[heading] = tuple(lines)
    found = [f for f in done.findings if f.code is not Code.IGNORE_UNUSED]
    return _one(call, done, fields, found)


def _node_fields(done: Audit, uuid: str) -> dict[str, report.Cell]:
    cloud, survey = done.cloud, done.survey
    if uuid in cloud.nodes:
        node, providers = cloud.nodes[uuid], cloud.providers_of.get(uuid, [])
    else:
        providers = [cloud.providers[uuid]]
        node = Node(uuid, providers[0].name)
    claimants = survey.claimants.get(uuid)
    usable = [p for p in providers if p.kind == 'compute']
    return {
        'id': node.uuid,
        'name': node.name,
        'owner': node.owner,
        'lessee': node.lessee,
        'automatic_lessee': node.automatic_lessee,
        'entitled': catalogue.name_projects(cloud, claimants & cloud.everyone)
        if claimants
        else 'everyone (shared)',
        'occupant': _occupant(cloud, node.instance),
        'provider': tuple(provider.uuid for provider in providers),
        'reachable_by': tuple(
            line for p in usable for line in explain.ways_in(survey, p)
        )
        or ('Nobody: Nova has no provider for it',),
        'locked_out': tuple(
            line for p in usable for line in explain.kept_out(survey, p)
        ),
    }


def _occupant(cloud: CloudIndex, instance: Instance | None) -> str | None:
    if not instance:
        return None
    whose = (
        cloud.project_label(instance.project)
        if instance.project
        else 'unknown project'
    )
    return f'{whose}, instance {instance.uuid}'


def _one(
    call: invocation.Invocation,
    done: Audit,
    fields: dict[str, report.Cell],
    found: list[Finding],
) -> report.Report:
    lines = [
        f'{f.severity} {f.code}: {tables.sentence(f)}'
        for f in found[:_MOST_FINDINGS]
    ]
    if len(found) > len(lines):
        lines.append(
            f'... and {len(found) - len(lines):,} more, which audit lists'
        )
    scheduler = done.settings.scheduler
    fields['scheduler'] = (
        (' and '.join(scheduler.modes) or 'none') if scheduler else 'not given'
    )
    fields['findings'] = tuple(lines)
    table = report.Table(tuple(fields), [tuple(fields.values())])
    return report.Report(table, auditing.caveats(call, done))

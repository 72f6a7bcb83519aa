"""``tenancy node show`` and ``tenancy project show``."""

from msgspec.structs import replace

from osc_tenancy import errors
from osc_tenancy.cli import summaries
from osc_tenancy.cli.connection import Connection
from osc_tenancy.cli.fields import Fields
from osc_tenancy.cli.report import Cell, Report, Structured, Table
from osc_tenancy.cli.running import Invocation
from osc_tenancy.cloud import room
from osc_tenancy.cloud.reader import Reader
from osc_tenancy.core import prognosis
from osc_tenancy.core.access import capacity
from osc_tenancy.core.access.explain import Explainer
from osc_tenancy.core.audit import Audit
from osc_tenancy.core.findings.catalogue import Code, Finding
from osc_tenancy.core.state import labels, lookup, pins, traits
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.snapshot import Instance, Node


def node(run: Invocation, text: str) -> Report:
    options, connection, console = run
    criteria = run.criteria()
    wanted = criteria.wanted(all_occupants=True)
    if connection.is_a_file:
        snapshot = criteria.read(connection)
    else:
        snapshot = Reader(connection.services, wanted).some([text])
    uuid = lookup.one('node', text, lookup.Lookup(snapshot).machines(text))
    criteria.selection = replace(criteria.selection, nodes=(uuid,))
    audit = criteria.audit(snapshot, whole=connection.is_a_file)
    if not connection.is_a_file and _depends_on_other_nodes(audit, uuid):
        audit = criteria.audit(criteria.read(connection, wanted))
    found = [
        finding
        for finding in prognosis.findings(audit, options.healing.max_revoke)
        if _is_about(finding, uuid)
    ]
    cells = Fields(audit.cloud, console.lists_all)
    fields = _node_fields(audit, uuid, cells)
    for field in ('owner', 'lessee') if console.compact else ():
        if project := audit.cloud.projects.get(str(fields[field])):
            fields[field] = f'{project.id} ({project.name})'
    return _report(connection, audit, fields, cells.findings(found))


def project(run: Invocation, text: str, flavor: str | None) -> Report:
    options, connection, console = run
    if flavor is not None and connection.is_a_file:
        raise errors.TenancyError('A snapshot has no flavors.')
    criteria = run.criteria()
    snapshot = criteria.read(
        connection, criteria.wanted(all_occupants=True, room=True)
    )
    criteria.selection = replace(criteria.selection, projects=(text,))
    audit = criteria.audit(snapshot)
    names = lookup.Lookup(snapshot, criteria.selection.project_domain)
    shown = audit.cloud.projects[names.project(text)]
    rules, explain = audit.settings.rules, Explainer(audit.verdicts)
    cells, nodes = Fields(audit.cloud, console.lists_all), snapshot.nodes
    fields: dict[str, Cell] = {
        'id': shown.id,
        'name': shown.name,
        'domain': snapshot.domains.get(shown.domain or '', shown.domain),
        'enabled': shown.enabled,
        'owner_trait': traits.trait_for(traits.OWNER_PREFIX, shown.id),
        'lessee_trait': traits.trait_for(traits.LESSEE_PREFIX, shown.id),
        'owned': sum(rules.owner_of(each) == shown.id for each in nodes),
        'leased': sum(rules.lessee_of(each) == shown.id for each in nodes),
        'dedicated_hosts': sum(
            shown.id in audit.verdicts.ownership.claimants[host.uuid]
            for host in audit.cloud.vm_hosts
        ),
        'occupied': sum(
            bool(n.instance and n.instance.project == shown.id) for n in nodes
        ),
        'confinement': explain.confinement(shown.id),
    }
    for heading, reasons in explain.providers_by_verdict(shown.id).items():
        fields[heading] = cells.of_providers(reasons)
    reachable = capacity.reachable(audit.verdicts, shown.id)
    # A snapshot of format 1 does not have the nodes' states.
    is_known = all(each.state for each in nodes)
    fields['availability'] = (
        cells.availability(reachable) if is_known else None
    )
    if flavor is not None:
        fields |= _flavor_fields(connection, audit, shown.id, flavor, cells)
    found = [
        finding
        for finding in prognosis.findings(audit, options.healing.max_revoke)
        if finding.code is not Code.IGNORE_UNUSED
    ]
    return _report(connection, audit, fields, cells.findings(found))


def _depends_on_other_nodes(audit: Audit, uuid: str) -> bool:
    """Is an audit of this machine alone too little to go by?"""
    # The host filter makes a node's fate depend on its neighbours, and
    # Placement's limit on the size of the fleet. Whether heal would repair a
    # finding depends on what else its plan does, and whether a rule ignores it
    # on the other nodes that it is about.
    settings = audit.verdicts.settings
    return bool(
        settings.host_filter
        or settings.placement_limit
        or audit.ignored
        or any(_is_about(finding, uuid) for finding in audit.findings)
    )


def _is_about(finding: Finding, machine: str) -> bool:
    return machine in finding.nodes or machine == finding.provider


def _flavor_fields(
    connection: Connection,
    audit: Audit,
    project: str,
    flavor: str,
    cells: Fields,
) -> dict[str, Cell]:
    services, verdicts = connection.services, audit.verdicts
    request = room.request_for(services, flavor, project)
    member_of = capacity.member_of(verdicts, project, request)
    offers = room.offers(services, request, member_of)
    properties = services.ironic.properties() if request.capabilities else {}
    fit = capacity.fit(verdicts, project, request, offers, properties)
    return {
        'flavor_needs': str(request),
        'flavor_fits': cells.availability(fit.providers),
        'flavor_obstacles': fit.obstacles,
        'flavor_not_judged': fit.not_judged,
    }


def _node_fields(audit: Audit, uuid: str, cells: Fields) -> dict[str, Cell]:
    cloud, explain = audit.cloud, Explainer(audit.verdicts)
    dedicating = []
    if uuid in cloud.nodes:
        shown, providers = cloud.nodes[uuid], cloud.providers_of.get(uuid, [])
    else:
        providers = [cloud.providers[uuid]]
        shown = Node(uuid, cloud.providers[uuid].name)
        dedicating = pins.dedicating(cloud, audit.settings, providers[0])
    entitled = Structured('everyone (shared)', None)
    if (projects := audit.verdicts.ownership.entitled_to(uuid)) is not None:
        entitled = cells.projects(projects)
    usable = [p for p in providers if p.kind == 'compute']
    return {
        'id': shown.uuid,
        'name': shown.name,
        'owner': shown.owner,
        'lessee': shown.lessee,
        'automatic_lessee': shown.automatic_lessee,
        'dedicated_by': [a.name for a in dedicating],
        'entitled': entitled,
        'occupant': _occupant(cloud, shown.instance),
        'provider': [provider.uuid for provider in providers],
        'reachable_by': cells.of_projects(
            [way for p in usable for way in explain.ways_in(p)],
            'Nobody' if usable else 'Nobody: Nova has no provider for it',
        ),
        'locked_out': cells.of_projects(
            [why for p in usable for why in explain.kept_out(p)]
        ),
    }


def _occupant(cloud: CloudIndex, instance: Instance | None) -> Cell:
    if not instance:
        return None
    whose = 'unknown project'
    if instance.project:
        whose = labels.project(cloud, instance.project)
    return Structured(
        f'{whose}, instance {instance.uuid}',
        {'project': instance.project, 'instance': instance.uuid},
    )


def _report(
    connection: Connection,
    audit: Audit,
    fields: dict[str, Cell],
    findings: Cell,
) -> Report:
    scheduler = audit.verdicts.settings.scheduler
    fields['scheduler'] = (
        (' and '.join(scheduler.modes) or 'none') if scheduler else 'not given'
    )
    fields['findings'] = findings
    table = Table(tuple(fields), [tuple(fields.values())])
    return Report(table, summaries.caveats(audit, connection.is_a_file))

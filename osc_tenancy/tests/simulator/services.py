"""Keystone, Nova, Placement and Ironic, as far as the commands use them."""

import re
from typing import NamedTuple

from msgspec.structs import replace

from osc_tenancy.core.state import filter_answer
from osc_tenancy.core.state.entitlement import Rules
from osc_tenancy.core.state.snapshot import Aggregate, Project, Provider

# Nothing listens at these names, and nothing is sent to them.
URLS = {
    'identity': 'http://identity.invalid/v3',
    'compute': 'http://compute.invalid/v2.1',
    'placement': 'http://placement.invalid',
    'baremetal': 'http://baremetal.invalid',
}
BUSY_STATES = 'cleaning', 'clean wait', 'clean hold', 'deleting', 'inspecting'
_GENERATION = 'resource_provider_generation'
_ROUTES = {}


class Request(NamedTuple):
    service: str
    method: str
    #: What follows the service's URL.
    path: str
    query: dict
    body: object = None
    #: The project of its token.
    project: str = ''
    microversion: str | None = None

    @property
    def is_write(self):
        return self.method != 'GET' and self.path != '/auth/tokens'


class Refusal(Exception):
    def __init__(self, status, message='refused'):
        self.reply = (
            status,
            {'error': {'code': status, 'title': '', 'message': message}},
        )


def answer(cloud, request):
    """Return the status and the body of the reply."""
    for pattern, handler in _ROUTES[request.service, request.method]:
        if found := pattern.fullmatch(request.path):
            try:
                return 200, handler(cloud, request, *found.groups())
            except Refusal as refusal:
                return refusal.reply
    raise AssertionError(f'the simulator has no route for {request}')


def is_modelled(request):
    """A probe's roles, quotas and the like are accepted and not kept."""
    routes = _ROUTES[request.service, request.method]
    return not any(
        handler is _accept and pattern.fullmatch(request.path)
        for pattern, handler in routes
    )


def route(service, line):
    method, path = line.split()
    pattern = re.compile(path.replace('*', '([^/]+)'))

    def add(handler):
        _ROUTES.setdefault((service, method), []).append((pattern, handler))
        return handler

    return add


def _find(found, key):
    if key not in found:
        raise Refusal(404, f'Could not find {key}.')
    return found[key]


# Keystone. A token is its project's ID, and may do anything.


@route('identity', 'POST /auth/tokens')
def _log_in(cloud, request):
    def entry(kind, url):
        endpoint = {'id': kind, 'interface': 'public', 'url': url}
        return {'id': kind, 'type': kind, 'endpoints': [endpoint]}

    project = request.body['auth']['scope']['project']
    domain = {'domain': {'id': 'default', 'name': 'Default'}}
    return {
        'token': {
            'methods': ['password'],
            'expires_at': '2999-01-01T00:00:00Z',
            'user': {'id': 'admin', 'name': 'admin', **domain},
            'project': {**project, 'name': 'project', **domain},
            'roles': [{'id': 'admin', 'name': 'admin'}],
            'catalog': [entry(*each) for each in URLS.items()],
        }
    }


def _project(project):
    return {'id': project.id, 'name': project.name, 'domain_id': 'default'}


@route('identity', 'GET /projects')
def _projects(cloud, request):
    name, found = request.query.get('name'), cloud.projects.values()
    return {'projects': [_project(p) for p in found if name in (None, p.name)]}


@route('identity', 'GET /projects/*')
def _one_project(cloud, request, project):
    return {'project': _project(_find(cloud.projects, project))}


@route('identity', 'POST /projects')
def _create_project(cloud, request):
    name = request.body['project']['name']
    if any(each.name == name for each in cloud.projects.values()):
        raise Refusal(409)
    made = Project(cloud.new_uuid().replace('-', ''), name)
    cloud.projects[made.id] = made
    return {'project': _project(made)}


@route('identity', 'DELETE /projects/*')
def _delete_project(cloud, request, project):
    del cloud.projects[_find(cloud.projects, project).id]


@route('identity', 'GET /(domains|roles|users|registered_limits)')
def _fixed_list(cloud, request, kind):
    names = {'domains': ['Default'], 'roles': ['member']}.get(kind, ())
    return {kind: [{'id': name.lower(), 'name': name} for name in names]}


@route('identity', 'PUT /projects/*/users/*/roles/*')
@route('compute', 'PUT /os-quota-sets/*')
@route('compute', 'DELETE /os-quota-sets/*')
@route('compute', 'POST /flavors/*/action')
def _accept(cloud, request, *_):
    """Nothing that is simulated depends on these."""


# Nova


@route('compute', 'GET /?')
def _version(cloud, request):
    version = {
        'id': 'v2.1',
        'status': 'CURRENT',
        'min_version': '2.1',
        'version': '{}.{}'.format(*cloud.version),
        'links': [{'rel': 'self', 'href': URLS['compute']}],
    }
    return {'version': version}


def _aggregate(found):
    return {
        'id': found.id,
        'uuid': found.uuid,
        'name': found.name,
        'hosts': sorted(found.hosts),
        'metadata': found.metadata,
    }


def _store(cloud, aggregate):
    if any(
        each.name == aggregate.name and each.id != aggregate.id
        for each in cloud.aggregates.values()
    ):
        raise Refusal(409)
    cloud.aggregates[aggregate.id] = aggregate
    return {'aggregate': _aggregate(aggregate)}


@route('compute', 'GET /os-aggregates')
def _aggregates(cloud, request):
    return {'aggregates': list(map(_aggregate, cloud.aggregates.values()))}


@route('compute', 'GET /os-aggregates/*')
def _one_aggregate(cloud, request, number):
    return {'aggregate': _aggregate(_find(cloud.aggregates, int(number)))}


@route('compute', 'POST /os-aggregates')
def _create_aggregate(cloud, request):
    name = request.body['aggregate']['name']
    made = Aggregate(cloud.new_aggregate_id(), cloud.new_uuid(), name)
    reply = _store(cloud, made)
    del reply['aggregate']['hosts'], reply['aggregate']['metadata']
    return reply


@route('compute', 'PUT /os-aggregates/*')
def _rename(cloud, request, number):
    found = _find(cloud.aggregates, int(number))
    return _store(cloud, replace(found, **request.body['aggregate']))


@route('compute', 'DELETE /os-aggregates/*')
def _delete_aggregate(cloud, request, number):
    if _find(cloud.aggregates, int(number)).hosts:
        raise Refusal(400)
    del cloud.aggregates[int(number)]


@route('compute', 'POST /os-aggregates/*/action')
def _act(cloud, request, number):
    found = _find(cloud.aggregates, int(number))
    [(action, given)] = request.body.items()
    if action == 'set_metadata':
        merged = (found.metadata | given['metadata']).items()
        metadata = {key: value for key, value in merged if value is not None}
        return _store(cloud, replace(found, metadata=metadata))
    host, adding = given['host'], action == 'add_host'
    if (host in found.hosts) == adding:
        raise Refusal(409 if adding else 404)
    edit = frozenset.union if adding else frozenset.difference
    # Nova repeats this in Placement, for the host's first node alone.
    for first in [p for p in cloud.providers.values() if p.host == host][:1]:
        member_of = edit(first.aggregates, [found.uuid])
        cloud.edit_provider(first.uuid, aggregates=member_of)
    return _store(cloud, replace(found, hosts=edit(found.hosts, [host])))


@route('compute', 'GET /os-hypervisors/detail')
def _hypervisors(cloud, request):
    text = request.query.get('hypervisor_hostname_pattern')
    rows = [
        {
            'id': p.uuid,
            'hypervisor_hostname': p.name,
            'service': {'host': p.host},
        }
        for p in cloud.providers.values()
        if p.host and (text or '') in p.name
    ]
    if text and not rows:
        raise Refusal(404)
    return {'hypervisors': _page(rows, request)}


def _page(rows, request):
    """All rows fit on one page, so the page after its last is empty."""
    return [] if 'marker' in request.query else rows


@route('compute', 'GET /flavors/detail')
def _flavors(cloud, request):
    rows = [
        {'id': name, 'name': name, 'extra_specs': specs}
        for name, specs in cloud.flavors.items()
    ]
    return {'flavors': _page(rows, request)}


@route('compute', 'POST /flavors')
def _create_flavor(cloud, request):
    if (name := request.body['flavor']['id']) in cloud.flavors:
        raise Refusal(409)
    cloud.flavors[name] = {}


@route('compute', 'POST /flavors/*/os-extra_specs')
def _set_specs(cloud, request, name):
    _find(cloud.flavors, name).update(request.body['extra_specs'])
    return request.body


@route('compute', 'DELETE /flavors/*')
def _delete_flavor(cloud, request, name):
    _find(cloud.flavors, name)
    del cloud.flavors[name]


@route('compute', 'POST /servers')
def _create_server(cloud, request):
    """Only a probe asks, and its decoy is named as its server is."""
    if request.project in cloud.over_quota:
        raise Refusal(403, 'Quota exceeded for instances.')
    cloud.requests += 1
    name = request.body['server']['name']
    nova = (cloud.requests % 2 and cloud.other_nova) or cloud.nova
    decoy = next((p for p in cloud.providers.values() if p.name == name), None)
    if not decoy or name not in cloud.flavors:
        raise Refusal(400)
    its = nova.naming(
        replace(cloud.view(), aggregates=cloud.aggregates.values()),
        request.project,
    )
    if not its and 'prefilter-required' in nova.modes:
        reason = 'Scheduling failed: No hosts available for tenant'
    elif (
        cloud.requests in cloud.placement_fails_at
        or not nova.passes_prefilter(its, decoy)
    ):
        reason = ''
    elif 'owner-filter' in nova.modes:
        rules = Rules(nova.lessee, exempt_projects=nova.exempt)
        reason = filter_answer.Answer(filter_answer.digest(rules), 1_000_000)
    else:
        reason = 'There are not enough hosts available.'
    server = {
        'id': cloud.new_uuid(),
        'name': name,
        'tenant_id': request.project,
        'status': 'ERROR',
        'fault': {'message': f'No valid host was found. {reason}'},
    }
    cloud.servers[server['id']] = server
    return {'server': {'id': server['id']}}


@route('compute', 'GET /servers')
def _servers(cloud, request):
    rows = [
        {'id': each['id'], 'name': each['name']}
        for each in cloud.servers.values()
        if each['tenant_id'] == request.query.get('project_id')
        or each['name'] == request.query.get('name')
    ]
    return {'servers': _page(rows, request)}


@route('compute', 'GET /servers/*')
def _one_server(cloud, request, server):
    return {'server': _find(cloud.servers, server)}


@route('compute', 'DELETE /servers/*')
def _delete_server(cloud, request, server):
    del cloud.servers[_find(cloud.servers, server)['id']]


# Placement


def _has(items, wanted):
    if wanted.startswith('!'):
        return wanted[1:] not in items
    return not items.isdisjoint(wanted.removeprefix('in:').split(','))


@route('placement', 'GET /resource_providers')
def _providers(cloud, request):
    tests = {
        'name': lambda p, name: p.name == name,
        'uuid': lambda p, uuid: p.uuid == uuid,
        'member_of': lambda p, wanted: _has(p.aggregates, wanted),
        'required': lambda p, wanted: _has(p.traits, wanted),
        'resources': lambda p, wanted: (
            wanted.partition(':')[0] in cloud.inventories.get(p.uuid, ())
        ),
    }
    required = request.query.get('required', '').removeprefix('in:')
    if any(
        trait.startswith('CUSTOM_') and trait not in cloud.traits
        for trait in required.split(',')
    ):
        raise Refusal(400)
    rows = [
        {
            'uuid': p.uuid,
            'name': p.name,
            'generation': cloud.generations[p.uuid],
            'parent_provider_uuid': None,
        }
        for p in cloud.providers.values()
        if all(tests[name](p, text) for name, text in request.query.items())
    ]
    return {'resource_providers': rows}


@route('placement', 'POST /resource_providers')
def _create_provider(cloud, request):
    if request.body['uuid'] in cloud.providers:
        raise Refusal(409)
    made = Provider(**request.body, kind='other')
    cloud.providers[made.uuid] = made


@route('placement', 'DELETE /resource_providers/*')
def _delete_provider(cloud, request, uuid):
    del cloud.providers[_find(cloud.providers, uuid).uuid]


@route('placement', 'GET /resource_providers/*/(aggregates|traits)')
def _provider_list(cloud, request, uuid, kind):
    items = getattr(_find(cloud.providers, uuid), kind)
    return {kind: sorted(items), _GENERATION: cloud.generations[uuid]}


@route('placement', 'GET /resource_providers/*/inventories')
def _inventories(cloud, request, uuid):
    _find(cloud.providers, uuid)
    return {'inventories': cloud.inventories.get(uuid, {})}


@route(
    'placement', 'PUT /resource_providers/*/(aggregates|traits|inventories)'
)
def _replace_list(cloud, request, uuid, kind):
    _find(cloud.providers, uuid)
    items = request.body[kind]
    if request.body[_GENERATION] != cloud.generations[uuid]:
        raise Refusal(409)
    custom = {item for item in items if item.startswith('CUSTOM_')}
    if kind == 'traits' and not custom <= cloud.traits:
        raise Refusal(400)
    if kind == 'inventories':
        cloud.inventories[uuid] = items
        cloud.edit_provider(uuid)
    else:
        cloud.edit_provider(uuid, **{kind: frozenset(items)})


@route('placement', 'GET /resource_providers/*/allocations')
def _allocations(cloud, request, uuid):
    _find(cloud.providers, uuid)
    instance = uuid in cloud.nodes and cloud.nodes[uuid].instance
    return {'allocations': {instance.uuid: {}} if instance else {}}


@route('placement', 'GET /allocations/*')
def _consumer(cloud, request, uuid):
    for node in cloud.nodes.values():
        if node.instance and node.instance.uuid == uuid:
            return {'project_id': node.instance.project}
    return {'allocations': {}}


@route('placement', 'GET /resource_classes')
def _resource_classes(cloud, request):
    rows = [{'name': name} for name in sorted(cloud.resource_classes)]
    return {'resource_classes': rows}


@route('placement', 'PUT /resource_classes/*')
def _create_resource_class(cloud, request, name):
    cloud.resource_classes.add(name)


@route('placement', 'DELETE /resource_classes/*')
def _delete_resource_class(cloud, request, name):
    if name not in cloud.resource_classes:
        raise Refusal(404)
    cloud.resource_classes.remove(name)


def _traits_in_use(cloud):
    return set().union(*(p.traits for p in cloud.providers.values()))


@route('placement', 'GET /traits')
def _traits(cloud, request):
    name = request.query.get('name', '')
    if prefix := name.partition('startswith:')[2]:
        found = {trait for trait in cloud.traits if trait.startswith(prefix)}
    elif name:
        found = {trait for trait in cloud.traits if _has({trait}, name)}
    elif request.query['associated'] == 'true':
        found = _traits_in_use(cloud)
    else:
        found = cloud.traits - _traits_in_use(cloud)
    return {'traits': sorted(found)}


@route('placement', 'PUT /traits/*')
def _create_trait(cloud, request, name):
    cloud.traits.add(name)


@route('placement', 'DELETE /traits/*')
def _delete_trait(cloud, request, name):
    if name not in cloud.traits:
        raise Refusal(404)
    if name in _traits_in_use(cloud):
        raise Refusal(409)
    cloud.traits.remove(name)


# Ironic


def _node(cloud, node, request):
    instance = node.instance
    whole = {
        'uuid': node.uuid,
        'name': node.name,
        'owner': node.owner,
        'lessee': node.lessee,
        'driver_internal_info': (
            {'automatic_lessee': True} if node.automatic_lessee else {}
        ),
        'traits': sorted(node.traits),
        'instance_uuid': instance and instance.uuid,
        'instance_info': {'project_id': instance.project} if instance else {},
        'provision_state': node.state,
        'provision_updated_at': instance and instance.since,
        'maintenance': False,
        'resource_class': 'baremetal',
        'parent_node': cloud.parents.get(node.uuid),
    }
    fields = request.query.get('fields', 'uuid').split(',')
    return {field: whole[field] for field in fields}


@route('baremetal', 'GET /v1/nodes')
def _nodes(cloud, request):
    query = request.query
    after = 'marker' in query and _find(cloud.nodes, query['marker']).uuid
    rows = [
        _node(cloud, node, request)
        for uuid, node in sorted(cloud.nodes.items())
        if uuid > (after or '')
        and query.get('project', node.owner) in (node.owner, node.lessee)
        and (
            'include_children' in query
            or cloud.parents.get(uuid) == query.get('parent_node')
        )
    ]
    return {'nodes': rows[: int(query['limit'])]}


@route('baremetal', 'GET /v1/nodes/*')
def _one_node(cloud, request, uuid):
    return _node(cloud, _find(cloud.nodes, uuid), request)


@route('baremetal', 'PATCH /v1/nodes/*')
def _update_node(cloud, request, uuid):
    if _find(cloud.nodes, uuid).state in BUSY_STATES:
        raise Refusal(409)
    fields = {each['path'][1:]: each.get('value') for each in request.body}
    cloud.edit_node(uuid, **fields)
    return {'uuid': uuid}


@route('baremetal', 'PUT /v1/nodes/*/traits/*')
def _add_trait(cloud, request, uuid, trait):
    cloud.edit_node(uuid, traits=_find(cloud.nodes, uuid).traits | {trait})


@route('baremetal', 'DELETE /v1/nodes/*/traits/*')
def _remove_trait(cloud, request, uuid, trait):
    if trait not in _find(cloud.nodes, uuid).traits:
        raise Refusal(404)
    cloud.edit_node(uuid, traits=cloud.nodes[uuid].traits - {trait})

"""Nova's scheduler and the entitlement rules, spelt out pair by pair.

This is the tests' oracle, so it uses none of the product's logic. It is slow
and plain on purpose, and the real scheduler is held against it too.
"""

import dataclasses
import json

LESSEE_POLICIES = 'both', 'exclusive', 'ignore'
#: By flag: the field of ``Nova`` that it sets.
POLICY = {
    'lessee': 'lessee',
    'exempt-project': 'exempt',
    'shared-owner': 'shared_owners',
    'confine': 'confine',
    'dedicated-aggregate': 'dedicated',
    'shared-aggregate': 'shared_aggregates',
}
DEFAULTS = dict.fromkeys(POLICY, frozenset()) | {'lessee': 'both'}


@dataclasses.dataclass(frozen=True)
class Nova:
    modes: tuple[str, ...]
    lessee: str = 'both'
    exempt: frozenset[str] = frozenset()
    mysql: bool = False
    reads_suffixed_keys: bool = True
    shared_owners: frozenset[str] = frozenset()
    confine: frozenset[str] = frozenset()
    dedicated: frozenset[str] = frozenset()
    shared_aggregates: frozenset[str] = frozenset()
    #: The owner filter's rules are in nova.conf, whatever the policy is.
    in_nova_conf: Nova | None = None

    def under(self, policy):
        fields = {POLICY[flag]: value for flag, value in policy.items()}
        fields['in_nova_conf'] = self.in_nova_conf or self
        return dataclasses.replace(self, **fields)

    @property
    def prefilter(self):
        return any(mode.startswith('prefilter') for mode in self.modes)

    def holders(self, cloud, provider):
        """Return whom a provider is private to; nobody if it is shared."""
        for node in cloud.nodes:
            if node.uuid == provider:
                granted = self.lessee != 'ignore' and not node.automatic_lessee
                lessee = node.lessee if granted else None
                if lessee and self.lessee == 'exclusive':
                    return {lessee}
                return ({node.owner} - self.shared_owners | {lessee}) - {None}
        hosts = {p.host for p in cloud.providers if p.uuid == provider}
        dedicating = [
            aggregate
            for aggregate in cloud.aggregates
            if aggregate.uuid in self.dedicated and aggregate.hosts & hosts
        ]
        named = {p for each in dedicating for p in meant_by(cloud, each)}
        return named or ({'nobody'} if dedicating else set())

    def pinning(self, cloud, provider):
        """Return the aggregates that pin a machine to their tenants."""
        if provider.kind != 'compute' or self.holders(cloud, provider.uuid):
            return []
        is_a_node = any(node.uuid == provider.uuid for node in cloud.nodes)
        return [
            a
            for a in cloud.aggregates
            if a.uuid in provider.aggregates
            or (provider.host in a.hosts and not is_a_node)
            if marker(a) in ('', 'adopted')
            and a.uuid not in self.shared_aggregates
            and 'blazar:owner' not in a.metadata
            and meant_by(cloud, a)
        ]

    def entitled(self, cloud, project, provider):
        holders = self.holders(cloud, provider)
        return bool(holders) and project in holders | self.exempt

    def naming(self, cloud, project):
        """Return the aggregates in which the pre-filter finds a project."""
        return [
            aggregate
            for aggregate in cloud.aggregates
            if any(
                key.startswith('filter_tenant_id')
                and project
                == (value.lower().rstrip(' ') if self.mysql else value)
                for key, value in aggregate.metadata.items()
            )
        ]

    def admitted(self, cloud, host):
        """Return whom the host filter admits; an empty list means everyone."""
        return [
            part.strip()
            for aggregate in cloud.aggregates
            if host in aggregate.hosts
            for key, value in aggregate.metadata.items()
            if key == 'filter_tenant_id'
            or (
                self.reads_suffixed_keys and key.startswith('filter_tenant_id')
            )
            for part in value.split(',')
        ]

    def reach(self, cloud):
        return {
            (project.id, provider.uuid)
            for project in cloud.projects
            for its in [self.naming(cloud, project.id)]
            for provider in cloud.providers
            if provider.kind == 'compute'
            and self.passes_prefilter(its, provider)
            and self._gets_disk(cloud, its, provider)
            and self._passes_filters(cloud, project.id, provider)
        }

    def passes_prefilter(self, its_aggregates, provider):
        if not self.prefilter:
            return True
        if not its_aggregates:
            return 'prefilter-required' not in self.modes
        return any(a.uuid in provider.aggregates for a in its_aggregates)

    def _gets_disk(self, cloud, its_aggregates, provider):
        """Placement asks the same of the provider that shares its disk."""
        return not provider.disk_from or any(
            self.passes_prefilter(its_aggregates, disk)
            for disk in cloud.providers
            if disk.uuid in provider.disk_from
        )

    def _passes_filters(self, cloud, project, provider):
        if 'host-filter' in self.modes:
            admitted = self.admitted(cloud, provider.host)
            if admitted and project not in admitted:
                return False
        is_a_node = any(node.uuid == provider.uuid for node in cloud.nodes)
        rules = self.in_nova_conf or self
        is_filtered = 'owner-filter' in self.modes and is_a_node
        if is_filtered and rules.holders(cloud, provider.uuid):
            return rules.entitled(cloud, project, provider.uuid)
        return True


def marker(aggregate):
    """Return our marker, which a blank aggregate carries in its name."""
    if aggregate.metadata or aggregate.hosts:
        return aggregate.metadata.get('osc_tenancy', '')
    if is_bookkeeping(aggregate):
        return ''
    if aggregate.name.startswith('tenancy-closed-hosts'):
        return 'closed'
    if aggregate.name.startswith('tenancy-shared-pool'):
        return 'pool'
    prefix, _, project = aggregate.name.partition('.')[0].partition('-')
    return f'project:{project}' if prefix == 'tenancy' else ''


def meant_by(cloud, aggregate):
    """Return the projects that an aggregate's keys are meant to name."""
    parts = {
        part.strip().lower()
        for key, value in aggregate.metadata.items()
        if key.startswith('filter_tenant_id')
        for part in value.split(',')
    }
    if marker(aggregate) != 'adopted':
        return {p.id for p in cloud.projects if p.id in parts}
    ids = {part.replace('-', '') for part in parts}
    return {p.id for p in cloud.projects if p.id in ids or p.name in parts}


def pools(cloud):
    return [a for a in cloud.aggregates if marker(a) == 'pool']


def is_bookkeeping(aggregate):
    """Is this the lock or the stored settings, which grant nothing?"""
    return aggregate.name in ('tenancy-lock', 'tenancy-settings')


def zone_members(cloud):
    """Return each node with its host's zone, where heal must have it there.

    That is so if the aggregate is nothing else, and the node in no other zone.
    """
    zones = [a for a in cloud.aggregates if 'availability_zone' in a.metadata]
    nodes = {node.uuid for node in cloud.nodes}
    return [
        (provider, zone)
        for zone in zones
        for provider in cloud.providers
        if len(zone.metadata) == 1
        and provider.uuid in nodes
        and provider.host in zone.hosts
        and not any(a.uuid in provider.aggregates for a in zones if a != zone)
    ]


def copied_markers(cloud):
    markers = [marker(a) for a in cloud.aggregates if a.metadata]
    unique = [m for m in markers if m == 'pool' or m.startswith('project:')]
    return {each for each in unique if unique.count(each) > 1}


def lock(cloud):
    return next(
        (a for a in cloud.aggregates if a.name == 'tenancy-lock'), None
    )


def holder(its_lock):
    return its_lock.metadata.get('osc_tenancy:run')


def stored(cloud, name):
    return [
        value
        for aggregate in cloud.aggregates
        if aggregate.name == 'tenancy-settings'
        for key, value in aggregate.metadata.items()
        if f'{key}:'.startswith(f'osc_tenancy:{name}:')
    ]


def is_unmarked(cloud):
    return any(
        a.name == 'tenancy-settings' and a.metadata and not marker(a)
        for a in cloud.aggregates
    )


def stored_policy(cloud):
    """Return the policy on the settings aggregate, even if it is unmarked."""
    return {
        flag: as_policy(flag, values)
        for flag in POLICY
        if (values := stored(cloud, flag)) or stored(cloud, f'no-{flag}')
    }


def as_policy(flag, values):
    values = [values] if isinstance(values, str) else values
    return min(values) if flag == 'lessee' else frozenset(values)


def witness(flag):
    return f'CUSTOM_TENANCY_SETTING_{flag.upper().replace("-", "_")}'


def policy_of_plan(path):
    settings = json.loads(path.read_text())['settings']
    fields = settings | settings.get('rules', {})
    found = {
        flag: as_policy(flag, values)
        for flag in POLICY
        for field in [flag.replace('-', '_')]
        if (values := fields.get(field) or fields.get(f'{field}s'))
    }
    return {k: v for k, v in found.items() if v != DEFAULTS[k]}


def last_probe(cloud):
    records = (a.metadata.get('osc_tenancy:probe') for a in cloud.aggregates)
    return json.loads(next(filter(None, records), '{"modes": []}'))


def doubted_releases(nova, cloud):
    """Return the nodes that were all private, if all seem released at once."""
    if any(nova.holders(cloud, each.uuid) for each in cloud.providers):
        return set()
    nodes = {node.uuid for node in cloud.nodes}
    granted = {p.uuid for p in cloud.providers if p.aggregates} & nodes
    return granted if len(granted) >= 3 else set()


def transferred(run, cloud):
    """Return the owner or lessee that a transfer asks for, by node."""
    asked = run.asked
    if run.name != 'node transfer':
        return {}
    fields = {}
    if 'to' in asked or 'release' in asked:
        fields['owner'] = asked.get('to')
    if 'to' not in asked:
        fields['lessee'] = asked.get('lease-to')
    nodes = {node.uuid: node for node in cloud.nodes}
    moves = dict.fromkeys(run.arguments, fields)
    if former := asked.get('from'):
        successor = asked.get('to') or asked.get('lease-to')
        for uuid, node in nodes.items():
            held = {
                'owner': 'owner' in fields and node.owner,
                'lessee': not node.automatic_lessee and node.lessee,
            }
            if its := {f: successor for f in held if held[f] == former}:
                moves[uuid] = its
    for child, parent in run.parents.items():
        for field, new in (
            moves.get(parent, {}).items() if child in nodes else ()
        ):
            its, theirs = (_granted(nodes[n])[field] for n in (child, parent))
            same_owner = nodes[child].owner == nodes[parent].owner
            if its == theirs and (its or same_owner):
                moves[child] = moves.get(child, {}) | {field: new}
    return moves


def _granted(node):
    lessee = None if node.automatic_lessee else node.lessee
    return {'owner': node.owner, 'lessee': lessee}

"""Findings about the records themselves, which only a person can mend."""

from collections.abc import Iterator
import shlex

from osc_tenancy.core.access.verdicts import Verdicts
from osc_tenancy.core.findings import remedies
from osc_tenancy.core.findings.catalogue import Code, Finding
from osc_tenancy.core.state import aggregates, evidence, labels, locks
from osc_tenancy.core.state.aggregates import Role
from osc_tenancy.core.state.index import CloudIndex
from osc_tenancy.core.state.snapshot import Node, Provider
from osc_tenancy.core.state.traits import OwnerTraits


def find(verdicts: Verdicts) -> Iterator[Finding]:
    cloud, settings = verdicts.cloud, verdicts.settings
    for node in cloud.nodes.values():
        yield from _node(verdicts, node)
    yield from _providers(verdicts)
    yield from _disabled_projects(verdicts)
    yield from _duplicate_markers(cloud)
    if lock := locks.find(cloud.aggregates.values()):
        yield Finding(
            Code.RUN_IN_PROGRESS,
            f"The cloud's lock is held by {locks.describe(lock)}, so this "
            'may be the cloud half-way through its writes.',
            'Audit again when it has ended. If it was killed, the next heal '
            'removes its lock.',
        )
    if settings.traits and settings.static_traits:
        yield from _traits_from_config(verdicts)
    if settings.prefilter:
        yield from _inert_values(verdicts)
    elif cloud.pool and not settings.enforces_nothing:
        yield Finding(
            Code.AGGREGATES_UNUSED,
            'The pre-filter is off, so the shared pool does nothing and heal '
            'does not keep it up.',
            'Heal with --scheduler prefilter before turning that on again.',
            aggregate=cloud.pool,
        )


def _node(verdicts: Verdicts, node: Node) -> Iterator[Finding]:
    cloud, rules = verdicts.cloud, verdicts.settings.rules
    holders = {'owner': rules.owner_of(node), 'lessee': rules.lessee_of(node)}
    for field, value in holders.items():
        if value and value not in cloud.projects:
            yield _unknown_project(cloud, node, field, value)
    if rules.lessee != 'ignore' and evidence.lease_is_in_doubt(node):
        yield _lease_in_doubt(cloud, node)
    if node.uuid not in cloud.providers_of:
        yield Finding(
            Code.NO_PROVIDER,
            f'{labels.node(cloud, node.uuid)} has no resource provider, so '
            'Nova cannot use it.',
            'If it should, check that a nova-compute manages it.',
            nodes=frozenset([node.uuid]),
        )
    instance, private = node.instance, verdicts.ownership.claimants[node.uuid]
    if instance and private and not instance.project:
        yield Finding(
            Code.OCCUPANT_UNKNOWN,
            f'No service records whose instance {instance.uuid} on '
            f'{labels.node(cloud, node.uuid)} is.',
            'Expected if it was deployed without Nova.',
            instance=instance.uuid,
            nodes=frozenset([node.uuid]),
        )


def _lease_in_doubt(cloud: CloudIndex, node: Node) -> Finding:
    lessee = node.lessee or ''
    steps = (
        f'once instance {node.instance.uuid} is deleted, lease the node again'
        if node.instance
        else 'boot and delete one server on the node, then lease it again'
    )
    return Finding(
        Code.LEASE_IN_DOUBT,
        f'Ironic marks the lessee of {labels.node(cloud, node.uuid)}, '
        f'{labels.project(cloud, lessee)}, as automatic, though it runs '
        'nothing there. Such a lease grants nothing.',
        f'Only a tear-down clears the mark: {steps}. If no lease is meant, '
        + remedies.in_ironic(f'unset --lessee {node.uuid}'),
        nodes=frozenset([node.uuid]),
        projects=(lessee,),
    )


def _unknown_project(
    cloud: CloudIndex, node: Node, field: str, value: str
) -> Finding:
    problem = (
        f'The {field} of {labels.node(cloud, node.uuid)}, {value!r}, is no '
        "project's ID, so it entitles nobody."
    )
    remedy = f'Set the {field} to a project ID, or clear it.'
    likely = cloud.spellings.likely_projects(value)
    if len(likely) == 1:
        [meant] = likely
        problem += f' It may mean {labels.project(cloud, meant)}.'
        remedy = 'If so, ' + remedies.in_ironic(
            f'set {node.uuid} --{field} {shlex.quote(meant)}'
        )
    return Finding(
        Code.UNKNOWN_PROJECT,
        problem,
        remedy,
        nodes=frozenset([node.uuid]),
        projects=likely,
    )


def _providers(verdicts: Verdicts) -> Iterator[Finding]:
    cloud = verdicts.cloud
    for provider in cloud.providers.values():
        if provider.kind == 'orphan':
            yield Finding(
                Code.ORPHAN_PROVIDER,
                f'Provider {provider.name} is named like a node, but Ironic '
                'has no such node.',
                'nova-compute should delete it; heal leaves it alone.',
                provider=provider.uuid,
            )
    for provider in verdicts.ownership.shared:
        if provider.uuid in cloud.node_of and not verdicts.on(provider).shared:
            yield Finding(
                Code.SHARED_UNREACHABLE,
                f'{labels.provider(cloud, provider.uuid)} is shared, but no '
                'project can reach it.',
                _opening(verdicts, provider),
                nodes=cloud.nodes_of([provider]),
                provider=provider.uuid,
            )


def _opening(verdicts: Verdicts, provider: Provider) -> str:
    """Say how to open a shared node. The pool cannot lift every barrier."""
    steps = []
    for reach in verdicts.reaches:
        if reach.misses_default_zone(provider):
            steps.append(
                'It is not in the default zone. Heal adds it there once its '
                'nova-compute is in that zone.'
            )
        if lacking := reach.isolating_traits(provider) - provider.traits:
            steps.append(
                f'Give it {", ".join(sorted(lacking))}, or take it out of the '
                'isolated aggregate that requires that.'
            )
    return (
        ' '.join(dict.fromkeys(steps))
        or 'If the pre-filter keeps them out, heal with --shared-pool.'
    )


def _disabled_projects(verdicts: Verdicts) -> Iterator[Finding]:
    cloud = verdicts.cloud
    for project in sorted(verdicts.ownership.holders):
        if not cloud.projects[project].enabled:
            yield Finding(
                Code.PROJECT_DISABLED,
                f'{labels.project(cloud, project)} is disabled, so its nodes '
                'stand idle.',
                'Enable it, or give its nodes to another project.',
                projects=(project,),
            )


def _duplicate_markers(cloud: CloudIndex) -> Iterator[Finding]:
    for marker, carriers in cloud.duplicate_markers.items():
        names = labels.listed((a.name for a in carriers), len(carriers))
        for copy in carriers:
            if cloud.role(copy) is Role.OPERATORS:
                yield Finding(
                    Code.DUPLICATE_MARKER,
                    f'Aggregates {names} carry the same marker, '
                    f'{aggregates.MARKER_KEY}={marker}, so heal writes to '
                    'none of them.',
                    f'If {copy.name} is the copy: openstack aggregate unset '
                    f'--property {aggregates.MARKER_KEY} {copy.id}',
                    aggregate=copy,
                )


def _traits_from_config(verdicts: Verdicts) -> Iterator[Finding]:
    """Find the wrong traits that nova-compute would only put back."""
    cloud = verdicts.cloud
    traits = OwnerTraits(cloud, verdicts.settings)
    for uuid, node in cloud.node_of.items():
        provider = cloud.providers[uuid]
        wrong = traits.ours_among(provider.traits) - traits.wanted_on(node)
        for trait, file in traits.from_config(provider).items():
            if trait in wrong:
                yield Finding(
                    Code.TRAIT_FROM_CONFIG,
                    f'{file} gives {labels.node(cloud, node.uuid)} the wrong '
                    f'trait {trait}.',
                    'Remove it from that file and restart nova-compute.',
                    nodes=frozenset([node.uuid]),
                    provider=uuid,
                    trait=trait,
                )


def _inert_values(verdicts: Verdicts) -> Iterator[Finding]:
    cloud = verdicts.cloud
    for aggregate in cloud.having_role(Role.OPERATORS):
        # The host filter splits commas, so there such a value is not inert.
        if verdicts.settings.host_filter and aggregate.hosts:
            continue
        inert = {
            key: value
            for key, value in aggregates.tenant_keys(aggregate).items()
            if not cloud.spellings.matches(value)
        }
        advice = remedies.adopting(verdicts, aggregate) if inert else ''
        for key, value in inert.items():
            problem = (
                f'{key}={value!r} on aggregate {aggregate.name} is not '
                "exactly one project's ID, so the pre-filter cannot be relied "
                'on to match it.'
            )
            if likely := cloud.spellings.likely_projects(value):
                problem += f' It may mean {labels.projects(cloud, likely)}.'
            yield Finding(
                Code.INERT_VALUE,
                problem,
                f'Correct it. Or, {advice}',
                projects=likely,
                aggregate=aggregate,
            )

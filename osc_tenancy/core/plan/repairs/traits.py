"""Owner and lessee traits, in Ironic and in Placement.

nova-compute regularly overwrites a provider's traits with its node's. So
the write to Ironic makes a trait last, and the one to Placement only spares
the wait.
"""

from collections.abc import Iterator

from osc_tenancy.core.findings.catalogue import Code
from osc_tenancy.core.plan import changes
from osc_tenancy.core.plan.changes import Change
from osc_tenancy.core.plan.kinds import Kind
from osc_tenancy.core.state.ownership import Ownership
from osc_tenancy.core.state.traits import OwnerTraits


def draft(ownership: Ownership) -> Iterator[Change]:
    cloud = ownership.cloud
    traits = OwnerTraits(cloud, ownership.settings)
    for node in cloud.nodes.values():
        wanted = traits.wanted_on(node)
        stores = [(Kind.NODE_TRAIT, node.uuid, traits.ours_among(node.traits))]
        for provider in cloud.providers_of.get(node.uuid, ()):
            present = traits.ours_among(provider.traits)
            if present != wanted:
                # nova-compute would only put back a trait from provider.yaml.
                present -= traits.from_config(provider).keys() - wanted
                stores.append((Kind.PROVIDER_TRAIT, provider.uuid, present))
        for kind, target, present in stores:
            if present == wanted:
                continue
            # Removals come first, to make room on a node at Ironic's limit.
            for trait in sorted(present - wanted) + sorted(wanted - present):
                add = trait in wanted
                yield Change(
                    kind,
                    target,
                    trait,
                    *changes.old_and_new(add),
                    node=node.uuid,
                    project=traits.project_of.get(trait),
                    claimants=ownership.claimants[node.uuid],
                    finding=Code.TRAIT_MISSING if add else Code.TRAIT_STALE,
                )

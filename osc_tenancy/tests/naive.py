"""Nova's scheduler and the entitlement rules, spelt out pair by pair.

This is the tests' oracle, so it uses none of the product's logic. It is slow
and plain on purpose, and the real scheduler is held against it too.
"""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Nova:
    modes: tuple[str, ...]
    lessee: str = 'both'
    exempt: frozenset[str] = frozenset()
    mysql: bool = False
    reads_suffixed_keys: bool = True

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
                return {node.owner, lessee} - {None}
        return set()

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
            and self._passes_prefilter(its, provider)
            and self._passes_filters(cloud, project.id, provider)
        }

    def _passes_prefilter(self, its_aggregates, provider):
        if not self.prefilter:
            return True
        if not its_aggregates:
            return 'prefilter-required' not in self.modes
        return any(a.uuid in provider.aggregates for a in its_aggregates)

    def _passes_filters(self, cloud, project, provider):
        if 'host-filter' in self.modes:
            admitted = self.admitted(cloud, provider.host)
            if admitted and project not in admitted:
                return False
        if 'owner-filter' in self.modes and self.holders(cloud, provider.uuid):
            return self.entitled(cloud, project, provider.uuid)
        return True


def marker(aggregate):
    """Return our marker, which a blank aggregate carries in its name."""
    if aggregate.metadata or aggregate.hosts:
        return aggregate.metadata.get('osc_tenancy', '')
    if aggregate.name.startswith('tenancy-shared-pool'):
        return 'pool'
    return 'project:' * aggregate.name.startswith('tenancy-')

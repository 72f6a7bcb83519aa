"""Safety: the gate's three rules, held against each write as it lands."""

import dataclasses
import functools

from msgspec.structs import replace

from osc_tenancy.tests import naive

IGNORING = 'ignore-code', 'ignore-node', 'ignore-project', 'ignore-aggregate'


def policy(run, state):
    """Return the scheduler, with the policy that a command goes by."""
    if run.undoes:
        nova = policy(run.undoes, run.undoes.before).under(state.policy)
        return dataclasses.replace(nova, modes=state.nova.modes)
    layers = [run.policy, state.policy]
    if run.name == 'audit' or 'dry-run' in run.asked:
        layers.reverse()  # It may ask what another policy would do.
    lost = {flag: naive.DEFAULTS[flag] for flag in state.lost}
    return state.nova.under(naive.DEFAULTS | layers[0] | layers[1] | lost)


def leaks(nova, state):
    return {
        (project, provider)
        for project, provider in state.reach
        if nova.holders(state.cloud, provider)
        and not nova.entitled(state.cloud, project, provider)
    }


def lockouts(nova, state):
    return {
        (project.id, provider.uuid)
        for provider in state.cloud.providers
        for project in state.cloud.projects
        if nova.entitled(state.cloud, project.id, provider.uuid)
    } - state.reach


class Rules:
    """What one run may not do to the cloud that it found."""

    def __init__(self, run):
        self._run, before = run, run.before
        nova = policy(run, before)
        if run.name in ('heal', 'node transfer'):
            # They must respect a lost policy without knowing it.
            nova = nova.under(before.lost)
        self._nova = nova
        self._may_gain, self._may_lose = self._asked_for()
        self._may_gain |= leaks(nova, before)
        kept = before.reach - self._may_lose
        self.own = {p for p in kept if nova.entitled(before.cloud, *p)}
        self.shared = kept & _rightly_shared(nova, before.cloud)
        self._in_the_gap = self._gap()
        machines = before.cloud.providers
        met = {
            'writes beside shared disk': any(p.disk_from for p in machines),
            'writes with a policy lost': before.lost,
            'writes beside pinned machines': any(
                nova.pinning(before.cloud, each) for each in machines
            ),
            'writes beside a dedicated host': any(
                nova.holders(before.cloud, p.uuid)
                for p in machines
                if p.name != p.uuid
            ),
        }
        self.circumstances = [name for name, is_so in met.items() if is_so]

    def broken_by(self, old, new):
        """Return the harm that one write has done."""
        nova, lost = self._nova, old.reach - new.reach
        opened = leaks(nova, new) - leaks(nova, old) - self._may_gain
        if self._run.name == 'purge':
            return self._beyond_a_whole_purge(opened, lost)
        return _found(
            opened | self._pooled_against_policy(new, new.reach - old.reach),
            lost & self.own - self._in_the_gap,
            lost & self.shared,
        )

    def _pooled_against_policy(self, new, gained):
        """Heal gives nobody a pinned machine, nor the confined the pool."""
        nova, before = self._nova, self._run.before
        gained -= before.reach
        if self._run.name != 'heal' or not gained:
            return set()
        if naive.copied_markers(new.cloud):
            return set()
        was, now = (_pooled(nova, s.cloud) for s in (before, new))
        pinned = {
            provider.uuid: {
                p for a in found for p in naive.meant_by(new.cloud, a)
            }
            for provider in new.cloud.providers
            if (found := nova.pinning(new.cloud, provider))
        }
        return {
            (project, provider)
            for project, provider in gained
            if {project, provider} <= now
            if (project in nova.confine and project not in was)
            or (
                provider not in was
                and project not in pinned.get(provider, [project])
            )
        }

    def _beyond_a_whole_purge(self, opened, lost):
        """Purge may do the harm that it ends with, and none along the way."""
        nova, cloud = self._nova, self._run.before.cloud
        if naive.copied_markers(cloud):
            return {}  # Purge keeps the copy, and which that is, is a guess.
        theirs = [
            a for a in cloud.aggregates if naive.marker(a) in ('', 'adopted')
        ]
        end = replace(cloud, aggregates=theirs)
        lasting = nova.reach(end)
        lost = lost & lasting - _unrestricted(nova, end, lost)
        return _found(opened - lasting, lost & self.own, lost & self.shared)

    def broken_at_the_end(self):
        """A run that finishes, or is asked to stop, has closed its gaps."""
        run = self._run
        lost = self.own - run.after.reach
        if self._was_stopped_half_way():
            earlier = [
                run.before,
                *([run.undoes.before] if run.undoes else []),
            ]
            new = lockouts(self._nova, run.after).difference(
                *(lockouts(self._nova, state) for state in earlier)
            )
            lost |= {pair for pair in new if pair[1] in self.moving}
        return _found(set(), lost, set())

    def _was_stopped_half_way(self):
        """Would going on have let each new holder in?

        It may not if a change is held, or on a host that has other nodes too.
        """
        results = {row['Result'] for row in self._run.shell.rows}
        return (
            self._run.mishap == 'signal'
            and 'held' not in results
            and 'host-filter' not in self._nova.modes
        )

    def _asked_for(self):
        """Return the pairs that the run may join, and those it may part."""
        run, reach = self._run, self._run.before.reach
        moving = self.moving
        may_lose = {pair for pair in reach if pair[1] in moving}
        if not (past := run.undoes):
            may_lose |= self._shared_capacity_given_up()
            return set(), may_lose | self._unconfined_in_doubt()
        then = past.before.cloud
        same = {
            provider.uuid
            for provider in then.providers
            if self._nova.holders(run.before.cloud, provider.uuid)
            in (
                policy(past, past.before).holders(cloud, provider.uuid)
                for cloud in (then, past.after.cloud)
            )
        }
        # A verdict that its run changed may come back, under today's modes.
        was, became = (
            self._nova.reach(each.cloud) for each in (past.before, past.after)
        )
        changed = was ^ became
        # The journal of a run that failed has writes that never landed, and
        # no journal has the node that Nova moved with a host. Undo may then
        # go as far as the cloud before the run.
        moved_hosts = _hosts(then) != _hosts(past.after.cloud)
        if past.exit_code not in (0, 3) or moved_hosts:
            changed |= was ^ reach
        changed = {pair for pair in changed if pair[1] in same}
        had = {p for p in past.before.reach if p[1] not in moving}
        leaked = {p for p in was if p[1] in moving}
        return changed & was | leaked, may_lose | changed - was - had

    @functools.cached_property
    def moving(self):
        """Return the nodes that change hands."""
        run = self._run
        if run.undoes:
            return run.undoes.rules.moving if run.undoes.rules else set()
        return set(naive.transferred(run, run.before.cloud))

    def _shared_capacity_given_up(self):
        asked, cloud = self._run.asked, self._run.before.cloud
        pools = naive.pools(cloud)
        ignoring = not asked.keys().isdisjoint(IGNORING)
        kept_out = {
            provider.uuid
            for provider in cloud.providers
            if provider.uuid == asked.get('ignore-node')
            or (
                ignoring
                and any(a.uuid not in provider.aggregates for a in pools)
            )
        }
        return {
            (project, provider)
            for project, provider in self._run.before.reach
            if not self._nova.holders(cloud, provider)
            and (project in self._nova.confine or provider in kept_out)
        }

    def _unconfined_in_doubt(self):
        """A new project is confined, even if a lost policy gave it more."""
        before = self._run.before
        if not before.lost:
            return set()
        return {
            (project, provider)
            for project, provider in before.reach
            if not self._nova.naming(before.cloud, project)
        }

    def _gap(self):
        """Confining an owner, or closing its host, takes two requests."""
        nova, cloud = self._nova, self._run.before.cloud
        ends = [cloud]
        if past := self._run.undoes:
            ends.append(_where_undo_leads(past, cloud))
        return set().union(
            *(
                _unrestricted(
                    nova, replace(end, providers=cloud.providers), self.own
                )
                for end in ends
            )
        )


def _unrestricted(nova, cloud, pairs):
    """Return the pairs whose project is unconfined, or whose host is open."""
    hosts = {provider.uuid: provider.host for provider in cloud.providers}
    return {
        (project, provider)
        for project, provider in pairs
        if (nova.prefilter and not nova.naming(cloud, project))
        or (
            'host-filter' in nova.modes
            and not nova.admitted(cloud, hosts.get(provider))
        )
    }


def _pooled(nova, cloud):
    """Return the projects and the providers that are in the pool."""
    pools = naive.pools(cloud)
    return {
        *(
            p.id
            for p in cloud.projects
            for a in nova.naming(cloud, p.id)
            if a in pools
        ),
        *(
            p.uuid
            for p in cloud.providers
            for a in pools
            if a.uuid in p.aggregates
        ),
    }


def _hosts(cloud):
    return {(a.uuid, host) for a in cloud.aggregates for host in a.hosts}


def _found(opened, taken, capacity):
    harms = {
        'leaks opened': opened,
        'nodes taken': taken,
        'shared capacity taken': capacity,
    }
    return {harm: sorted(pairs) for harm, pairs in harms.items() if pairs}


def _rightly_shared(nova, cloud):
    """Return the claims to shared capacity.

    A released node lingers in its former owner's aggregate. That is no claim
    to it, unless that project is in the pool. Nor has anyone a claim to such a
    node by being in no aggregate, while ``--max-revoke`` doubts its release.
    To a pinned machine outside the pool, only those named with it have one.
    """
    homes = {a.uuid for a in cloud.aggregates if 'project:' in naive.marker(a)}
    pools = [
        a for a in cloud.aggregates if naive.marker(a) == 'pool' and a.metadata
    ]
    rightful = nova.reach(
        replace(
            cloud,
            providers=[
                replace(p, aggregates=p.aggregates - homes)
                for p in cloud.providers
            ],
        )
    )
    shared = [p for p in cloud.providers if not nova.holders(cloud, p.uuid)]
    doubted = naive.doubted_releases(nova, cloud)
    pooled, is_copied = _pooled(nova, cloud), naive.copied_markers(cloud)
    left_out = {
        provider.uuid
        for provider in shared
        if nova.prefilter
        if (provider.uuid not in pooled and nova.pinning(cloud, provider))
        # The copy is the operator's, and so pins its machines.
        or (is_copied and provider.aggregates)
    }
    return {
        (project.id, provider.uuid)
        for project in cloud.projects
        for its in [nova.naming(cloud, project.id)]
        for provider in shared
        if provider.uuid not in doubted
        and (
            provider.uuid not in left_out
            or any(a.uuid in provider.aggregates - homes for a in its)
        )
        and (
            (project.id, provider.uuid) in rightful
            or (pools and all(pool in its for pool in pools))
        )
    }


def _where_undo_leads(past, now):
    """The cloud before a run, less the keys and hosts that others took since.

    Undo brings back only what its own run removed.
    """

    def held(cloud):
        return {
            (aggregate.uuid, each)
            for aggregate in cloud.aggregates
            for each in (*aggregate.metadata.items(), *aggregate.hosts)
        }

    gone = held(past.after.cloud) - held(now)
    deleted = {a.uuid for a in past.after.cloud.aggregates}
    deleted -= {a.uuid for a in now.aggregates}
    aggregates = [
        replace(
            a,
            metadata=dict(
                item
                for item in a.metadata.items()
                if (a.uuid, item) not in gone
            ),
            hosts=frozenset(h for h in a.hosts if (a.uuid, h) not in gone),
        )
        for a in past.before.cloud.aggregates
        if a.uuid not in deleted
    ]
    return replace(past.before.cloud, aggregates=aggregates)

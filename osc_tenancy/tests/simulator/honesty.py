"""Honesty: what exit 0 says of the cloud, for each command.

Each function returns what is false of that in one state, if anything is.
"""

import re

from osc_tenancy.tests import naive
from osc_tenancy.tests.simulator import safety

_OUR_TRAIT = re.compile(
    'CUSTOM_((OWNER|LESSEE)_[0-9A-F]{32}|TENANCY_SETTING_.*)'
)
_SEES_PART = {'project', *safety.IGNORING}


def of_clean(run, state):
    if run.asked.keys() & _SEES_PART:
        return None
    nova, node = safety.policy(run, run.before or state), run.asked.get('node')
    wrong = safety.leaks(nova, state) | safety.lockouts(nova, state)
    wrong |= {
        ('pinned in the pool', provider.uuid)
        for provider in state.cloud.providers
        for pool in naive.pools(state.cloud)
        if nova.prefilter
        and pool.metadata
        and pool.uuid in provider.aggregates
        if nova.pinning(state.cloud, provider)
    }
    return [*(pair for pair in wrong if node in (None, pair[1])), *state.lost]


def of_heal(run, state):
    """The next heal from cron will mean the same as this one."""
    unstored = run.policy.items() - state.policy.items()
    # A dry run may ask what another policy than the stored one would do.
    excused = state.lost | (state.policy if 'dry-run' in run.asked else {})
    unstored = [item for item in unstored if item[0] not in excused]
    return [*(of_clean(run, state) or ()), *unstored, *_unwitnessed(state)]


def of_transfer(run, state):
    before = run.before or state
    nova, nodes = safety.policy(run, before), _by_uuid(state.cloud.nodes)
    leaks, lockouts = safety.leaks(nova, state), safety.lockouts(nova, state)
    wrong = []
    for uuid, fields in naive.transferred(run, before.cloud).items():
        node = nodes[uuid]
        granted = None if node.automatic_lessee else node.lessee
        now = {'owner': node.owner, 'lessee': granted}
        wrong += [(uuid, f) for f in fields if now[f] != fields[f]]
        was_shared = not nova.holders(before.cloud, uuid)
        wrong += [pair for pair in lockouts if pair[1] == uuid]
        wrong += [
            (project, provider)
            for project, provider in leaks
            if provider == uuid
            and (was_shared or nova.entitled(before.cloud, project, uuid))
        ]
    return wrong


def of_undo(run, state):
    """All that the run changed is as it was."""
    past = run.undoes
    states = past.before, past.after, state
    found = [a for each in reversed(states) for a in each.cloud.aggregates]
    by_uuid = {a.uuid: a.uuid for a in found}
    # What the run removed may come back on an aggregate with a new UUID.
    by_marker = {
        a.uuid: a.name
        if naive.marker(a) in ('', 'adopted')
        else naive.marker(a)
        for a in found
    }
    before, after, now = (_facts(each.cloud, by_uuid) for each in states)
    wrong = (after - before) & now
    # Nova's own write to Placement for a host cannot be undone exactly.
    has_hosts = any(fact[0] == 'host' for fact in before ^ after)
    before, after, now = (_facts(each.cloud, by_marker) for each in states)
    wrong |= before - after - now
    return [
        fact
        for fact in wrong
        if not (has_hosts and fact[0] == 'member')
        and by_marker.get(fact[1], fact[1]) != 'closed'
    ] + _policy_not_restored(past, state)


def _policy_not_restored(past, now):
    """Where the run found nothing stored, undo stores the default."""
    wrong = []
    for flag, default in naive.DEFAULTS.items():
        before, after, today = (
            naive.stored_policy(each.cloud).get(flag)
            for each in (past.before, past.after, now)
        )
        if (before or default) == (after or default) or flag in now.lost:
            continue
        if flag == 'lessee':
            is_back = today == (before or default)
        else:
            before, after = before or default, after or default
            is_back = today is not None and before - after <= today
            is_back = is_back and today.isdisjoint(after - before)
        # If the settings have been purged since, there is nothing to undo.
        if not is_back and (
            today is not None or before not in (None, default)
        ):
            wrong.append((flag, today))
    return wrong


def of_purge(run, state):
    cloud = state.cloud
    traits = state.trait_names.union(*(node.traits for node in cloud.nodes))
    return [
        *filter(_OUR_TRAIT.fullmatch, traits),
        *(
            a.name
            for a in cloud.aggregates
            if naive.marker(a) or a.name == 'tenancy-settings'
            if a.name != 'tenancy-lock'
        ),
    ]


def of_probe(run, state):
    seen = set(state.nova.modes) - {'host-filter'}
    return seen ^ set(naive.last_probe(state.cloud)['modes'])


def of_settings(run, state):
    if modes := run.asked.get('scheduler'):
        return set(modes) ^ set(naive.stored(state.cloud, 'scheduler'))
    wrong = _unwitnessed(state)
    for flag in run.asked.keys() & naive.POLICY.keys():
        value = run.asked[flag]
        meant = (
            naive.DEFAULTS[flag]
            if value is True
            else naive.as_policy(flag, value)
        )
        if run.asked.get('append') and flag != 'lessee':
            meant |= (run.before or state).policy.get(flag, frozenset())
        if state.policy.get(flag) != meant:
            wrong.append(flag)
    return wrong


def _unwitnessed(state):
    return [
        flag
        for flag, value in state.policy.items()
        if (value != naive.DEFAULTS[flag])
        != (naive.witness(flag) in state.trait_names)
    ]


GOALS = {
    'audit': of_clean,
    'heal': of_heal,
    'node transfer': of_transfer,
    'undo': of_undo,
    'purge': of_purge,
    'probe': of_probe,
    'settings set': of_settings,
    'settings unset': of_settings,
}


def _by_uuid(things):
    return {each.uuid: each for each in things}


def _facts(cloud, names):
    facts = set()
    for aggregate in cloud.aggregates:
        if not naive.is_bookkeeping(aggregate):
            name = names[aggregate.uuid]
            facts |= {('key', name, *i) for i in aggregate.metadata.items()}
            facts |= {('host', name, host) for host in aggregate.hosts}
    there = _by_uuid(cloud.aggregates)
    for provider in cloud.providers:
        for uuid in provider.aggregates & there.keys():
            facts.add(('member', names[uuid], provider.uuid))
    for node in cloud.nodes:
        facts |= {('trait', node.uuid, trait) for trait in node.traits}
        facts.add(('owner', node.uuid, node.owner))
        if node.lessee and not node.automatic_lessee:
            facts.add(('lessee', node.uuid, node.lessee))
    return facts

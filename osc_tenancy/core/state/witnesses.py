"""Witnesses: how we know of a policy when Nova no longer has it.

The policy is the metadata of an aggregate with no hosts, which a clean-up
script may well delete. So each setting that is not at its default also defines
a trait name in Placement, which no provider has. A witness with no stored
value means that the value is lost.
"""

from osc_tenancy import flags
from osc_tenancy.core.state import stored
from osc_tenancy.core.state.snapshot import Snapshot

# Stored in operators' clouds: every later release must read these.
PREFIX = 'CUSTOM_TENANCY_SETTING_'
#: By setting: its trait name.
TRAITS = {name: PREFIX + f.key.upper() for name, f in flags.POLICY.items()}
SETTINGS = {trait: name for name, trait in TRAITS.items()}


def lost(snapshot: Snapshot) -> flags.Values:
    """Return the lost settings, with any values that Nova still shows."""
    in_force = stored.values(snapshot.aggregates)
    missing = {
        name: ()
        for name, trait in TRAITS.items()
        if trait in snapshot.witnesses and name not in in_force
    }
    aggregate = stored.find(snapshot.aggregates)
    return {**missing, **stored.unmarked_policy(aggregate or stored.UNMADE)}

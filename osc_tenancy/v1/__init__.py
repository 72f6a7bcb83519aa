"""The commands. Every ``openstack`` run imports these, so they stay light."""

#!/bin/sh
# An audit as a shell loop over openstack commands. Exits 3 on a finding.
set -eu
export OS_PLACEMENT_API_VERSION=1.19

nodes=$(openstack --os-cloud sandbox-system baremetal node list \
    --fields uuid owner -f value)
status=0
while read -r node owner; do
    if [ "$owner" = None ]; then
        name=tenancy-shared-pool
    else
        name=tenancy-$owner
        openstack resource provider trait list "$node" -f value |
            grep -qix "CUSTOM_OWNER_$owner" ||
            { echo "$node: no owner trait"; status=3; }
    fi
    wanted=$(openstack aggregate show "$name" -f value -c uuid)
    found=$(openstack resource provider aggregate list "$node" -f value)
    [ "$found" = "$wanted" ] || { echo "$node: not in $name"; status=3; }
done <<NODES
$nodes
NODES
exit $status

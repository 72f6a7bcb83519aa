# Lets the role tenancy_auditor read what `openstack tenancy audit` reads.
# Each rule is the default, plus that role. If you already override one, add
# "or role:tenancy_auditor" to your own.
"placement:resource_providers:list": "role:admin or role:service or role:tenancy_auditor"
"placement:resource_providers:aggregates:list": "role:admin or role:service or role:tenancy_auditor"
"placement:resource_providers:inventories:list": "role:admin or role:service or role:tenancy_auditor"
"placement:resource_providers:traits:list": "role:admin or role:service or role:tenancy_auditor"
"placement:traits:list": "role:admin or role:service or role:tenancy_auditor"
"placement:allocations:list": "role:admin or role:service or role:tenancy_auditor"
"placement:resource_providers:allocations:list": "role:admin or role:service or role:tenancy_auditor"
# Only `project show --flavor` needs this one.
"placement:allocation_candidates:list": "role:admin or role:service or role:tenancy_auditor"

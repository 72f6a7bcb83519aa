# Lets the role tenancy_auditor read what `openstack tenancy audit` reads.
# Each rule is the default, plus that role. If you already override one, add
# "or role:tenancy_auditor" to your own.
"os_compute_api:os-aggregates:index": "rule:context_is_admin or role:tenancy_auditor"
"os_compute_api:os-hypervisors:list-detail": "rule:context_is_admin or role:tenancy_auditor"
# Only `project show --flavor` needs this one.
"os_compute_api:os-flavor-extra-specs:index": "rule:project_reader_or_admin or role:tenancy_auditor"

# Lets the role tenancy_auditor read what `openstack tenancy audit` reads.
# Each rule is the default, plus that role. If you already override one, add
# "or role:tenancy_auditor" to your own.
"baremetal:node:list_all": >-
  (role:reader and system_scope:all) or (role:service and system_scope:all)
  or rule:service_role
  or role:tenancy_auditor
"baremetal:node:get": >-
  (role:reader and system_scope:all) or (role:service and system_scope:all)
  or rule:service_role
  or (role:reader and (project_id:%(node.owner)s or project_id:%(node.lessee)s))
  or (role:service and project_id:%(node.owner)s)
  or role:tenancy_auditor
# It tells an automatic lessee from a granted one. Ironic masks its secrets.
"baremetal:node:get:driver_internal_info": >-
  (role:reader and system_scope:all) or (role:service and system_scope:all)
  or rule:service_role
  or (role:reader and project_id:%(node.owner)s)
  or (role:service and project_id:%(node.owner)s)
  or role:tenancy_auditor

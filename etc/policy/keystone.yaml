# Lets the role tenancy_auditor read what `openstack tenancy audit` reads.
# Each rule is the default, plus that role. If you already override one, add
# "or role:tenancy_auditor" to your own.
"identity:list_projects": >-
  rule:admin_required or (role:reader and system_scope:all)
  or (role:reader and domain_id:%(target.domain_id)s)
  or role:tenancy_auditor
"identity:get_project": >-
  rule:admin_required or (role:reader and system_scope:all)
  or (role:reader and domain_id:%(target.project.domain_id)s
  and not None:%(target.project.domain_id)s)
  or project_id:%(target.project.id)s
  or role:tenancy_auditor
# It gives the names of the projects' domains.
"identity:list_domains": >-
  rule:admin_required or (role:reader and system_scope:all)
  or (role:reader and domain_id:%(target.domain.id)s)
  or role:tenancy_auditor

"""Empty the databases of everything that a test or a seed put there."""

from tools.sandbox import databases


def projects(db: databases.Database, admin_project: str) -> None:
    for statement in (
        # Domains are rows of this table too.
        'DELETE FROM project WHERE id != ? AND is_domain = 0',
        'DELETE FROM project_tag WHERE project_id != ?',
        "DELETE FROM assignment WHERE target_id != ? AND type LIKE '%Project'",
    ):
        db.execute('keystone', statement, admin_project)
    # SQLite leaves these behind when their credential is deleted.
    db.empty('keystone', 'application_credential_role')


def servers(db: databases.Database) -> None:
    db.empty(
        'nova_api',
        'instance_group_member',
        'instance_group_policy',
        'instance_groups',
        'instance_mappings',
        'request_specs',
    )
    for cell in ('nova', 'nova_cell0'):
        db.empty(
            cell,
            'block_device_mapping',
            'instance_actions',
            'instance_actions_events',
            'instance_extra',
            'instance_faults',
            'instance_id_mappings',
            'instance_info_caches',
            'instance_metadata',
            'instance_system_metadata',
            'instances',
            'migrations',
            'tags',
        )


def flavors(db: databases.Database) -> None:
    db.empty('nova_api', 'flavor_extra_specs', 'flavor_projects', 'flavors')


def quotas(db: databases.Database) -> None:
    db.empty('nova_api', 'project_user_quotas', 'quota_classes', 'quotas')


def nodes(db: databases.Database) -> None:
    db.empty(
        'ironic',
        'allocations',
        'node_history',
        'node_tags',
        'node_traits',
        'ports',
        'nodes',
    )


def aggregates(db: databases.Database) -> None:
    db.empty('nova_api', 'aggregate_hosts', 'aggregate_metadata', 'aggregates')


def compute_nodes(db: databases.Database, keep: str) -> None:
    db.execute('nova', 'DELETE FROM compute_nodes WHERE uuid != ?', keep)
    db.execute('nova', 'UPDATE services SET disabled = 0, forced_down = 0')


def providers(db: databases.Database) -> None:
    db.empty(
        'placement',
        'allocations',
        'consumers',
        'projects',
        'users',
        'inventories',
        'resource_provider_aggregates',
        'placement_aggregates',
        'resource_provider_traits',
        'resource_providers',
    )
    for table in ('resource_classes', 'traits'):
        db.execute(
            'placement', f"DELETE FROM {table} WHERE name LIKE 'CUSTOM%'"
        )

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


def nodes(db: databases.Database) -> None:
    for table in (
        'allocations',
        'node_history',
        'node_tags',
        'node_traits',
        'ports',
        'nodes',
    ):
        db.execute('ironic', f'DELETE FROM {table}')


def aggregates(db: databases.Database) -> None:
    for table in ('aggregate_hosts', 'aggregate_metadata', 'aggregates'):
        db.execute('nova_api', f'DELETE FROM {table}')


def compute_nodes(db: databases.Database, keep: str) -> None:
    db.execute('nova', 'DELETE FROM compute_nodes WHERE uuid != ?', keep)
    db.execute('nova', 'UPDATE services SET disabled = 0, forced_down = 0')


def providers(db: databases.Database) -> None:
    for table in (
        'allocations',
        'consumers',
        'projects',
        'users',
        'inventories',
        'resource_provider_aggregates',
        'placement_aggregates',
        'resource_provider_traits',
        'resource_providers',
    ):
        db.execute('placement', f'DELETE FROM {table}')
    db.execute('placement', "DELETE FROM traits WHERE name LIKE 'CUSTOM%'")

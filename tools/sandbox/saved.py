"""Save a cloud that has no servers, and bring it back in a moment."""

from tools.sandbox import databases

_TABLES = {
    'keystone': ['project'],
    'ironic': ['nodes', 'node_traits'],
    'nova': ['compute_nodes'],
    'nova_api': ['aggregates', 'aggregate_hosts', 'aggregate_metadata'],
    'placement': [
        'resource_classes',
        'traits',
        'resource_providers',
        'inventories',
        'placement_aggregates',
        'resource_provider_aggregates',
        'resource_provider_traits',
    ],
}

#: The rows of each table, by its database and name.
type Cloud = dict[tuple[str, str], list[dict[str, object]]]


def save(db: databases.Database) -> Cloud:
    return {
        (name, table): db.rows(name, table)
        for name, tables in _TABLES.items()
        for table in tables
    }


def restore(db: databases.Database, cloud: Cloud) -> None:
    for (name, table), rows in cloud.items():
        db.empty(name, table)
        db.insert(name, table, rows)

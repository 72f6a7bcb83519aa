"""Give a new sandbox its migrated databases, catalog and cell."""

from concurrent import futures
import itertools
import pathlib
import shutil
import uuid

from tools.sandbox import cache, config, databases, releases

_MIGRATIONS = {
    'nova': [
        'nova-manage --config-file nova.conf api_db sync',
        'nova-manage --config-file nova.conf db sync --local_cell',
        'nova-manage --config-file cell0.conf db sync --local_cell',
    ],
    'keystone': [
        'keystone-manage --config-file keystone.conf db_sync',
        'keystone-manage --config-file keystone.conf bootstrap'
        f' --bootstrap-password {config.PASSWORD}'
        f' --bootstrap-region-id {config.REGION}',
    ],
    'placement': ['placement-manage --config-file placement.conf db sync'],
    'ironic': ['ironic-dbsync --config-file ironic.conf create_schema'],
}
# Run each command through its entry point. Debian ships some of the scripts
# only in packages that also start daemons, so they may not be installed.
_RUN_SCRIPT = """
import importlib.metadata, sys
del sys.argv[0]
script, *_ = importlib.metadata.entry_points(
    group='console_scripts', name=sys.argv[0])
sys.exit(script.load()())
"""


def install(db: databases.Database, python: releases.Interpreter) -> None:
    """Start the databases from a copy of migrated, empty ones."""

    def migrate(service: str) -> None:
        for command in _MIGRATIONS[service]:
            db.supervisor.run(
                service, [python.path, '-c', _RUN_SCRIPT, *command.split()]
            )

    def create_tables(service: str) -> None:
        db.supervisor.run(
            service,
            [python.path, '-m', 'servers.tables', service, db.url(service)],
        )

    def build(template: pathlib.Path) -> None:
        db.create()
        db.start()
        with futures.ThreadPoolExecutor() as pool:
            migrated = pool.map(migrate, _MIGRATIONS)
            created = pool.map(create_tables, config.BOOT_SERVICES.values())
            list(itertools.chain(migrated, created))
        db.stop()
        shutil.move(db.directory, template)

    name = f'{type(db).__name__.lower()}-{python.key}'
    shutil.copytree(cache.directory(name, build), db.directory)
    db.start()


def register_endpoints(db: databases.Database, urls: dict[str, str]) -> None:
    """Write the catalog to the database, since services need it to start."""
    ids = {kind: uuid.uuid5(uuid.NAMESPACE_URL, kind).hex for kind in urls}
    db.insert(
        'keystone',
        'service',
        (
            {
                'id': ids[kind],
                'type': kind,
                'enabled': True,
                'extra': f'{{"name": "{config.NAMES[kind]}"}}',
            }
            for kind in urls
        ),
    )
    db.insert(
        'keystone',
        'endpoint',
        (
            {
                'id': uuid.uuid4().hex,
                'service_id': ids[kind],
                'interface': interface,
                'region_id': config.REGION,
                'url': url,
                'enabled': True,
                'extra': '{}',
            }
            for kind, url in urls.items()
            for interface in ('public', 'internal')
        ),
    )


def register_cells(db: databases.Database) -> None:
    cells = {'nova_cell0': uuid.UUID(int=0), 'nova': uuid.uuid4()}
    db.insert(
        'nova_api',
        'cell_mappings',
        (
            {
                'uuid': str(cell),
                'name': name,
                'transport_url': config.TRANSPORT,
                'database_connection': db.url(name),
                'disabled': False,
            }
            for name, cell in cells.items()
        ),
    )

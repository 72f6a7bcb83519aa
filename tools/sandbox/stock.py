"""The image and the flavors that servers boot from."""

from tools.sandbox import databases

IMAGE = 'b1a9c000-0000-4000-8000-000000000000'
# Each flavor's name is also its ID.
_FLAVORS = {
    'metal': {
        'resources:CUSTOM_BAREMETAL': '1',
        'resources:VCPU': '0',
        'resources:MEMORY_MB': '0',
        'resources:DISK_GB': '0',
    },
    'vm': {},
}
_CREATED = '2020-01-01 00:00:00'


def add_image(db: databases.Database) -> None:
    """Add the image ``blank``. It has no data, since no driver reads any."""
    image = {
        'id': IMAGE,
        'name': 'blank',
        'status': 'active',
        'visibility': 'public',
        'disk_format': 'raw',
        'container_format': 'bare',
        'size': 512,
        'min_disk': 0,
        'min_ram': 0,
        'protected': True,
        'os_hidden': False,
        'deleted': False,
        'created_at': _CREATED,
        'updated_at': _CREATED,
    }
    db.insert('glance', 'images', [image])


def add_flavors(db: databases.Database) -> None:
    rows = dict(enumerate(_FLAVORS, start=1))
    db.insert(
        'nova_api',
        'flavors',
        (
            {
                'id': row,
                'flavorid': name,
                'name': name,
                'vcpus': 1,
                'memory_mb': 64,
                'root_gb': 1,
                'ephemeral_gb': 0,
                'swap': 0,
                'rxtx_factor': 1,
                'disabled': False,
                'is_public': True,
            }
            for row, name in rows.items()
        ),
    )
    db.insert(
        'nova_api',
        'flavor_extra_specs',
        (
            {'flavor_id': row, 'key': key, 'value': value}
            for row, name in rows.items()
            for key, value in _FLAVORS[name].items()
        ),
    )

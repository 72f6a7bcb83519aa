"""Write the configuration files of the services and of their clients."""

import base64
import configparser
import dataclasses
import os
import pathlib
import shutil

import yaml

from tools.sandbox import databases

SERVICES = {
    'identity': 'keystone',
    'placement': 'placement',
    'baremetal': 'ironic',
    'compute': 'nova',
}
# Only a boot needs these, so each loads when it is first asked something.
BOOT_SERVICES = {'image': 'glance', 'network': 'neutron'}
NAMES = SERVICES | BOOT_SERVICES
REGION = 'RegionOne'
PASSWORD = 'sandbox'
# Nova's services share a process, and so need no message broker.
TRANSPORT = 'fake:/'
PROJECT_SCOPE = {'project_name': 'admin', 'project_domain_id': 'default'}
SYSTEM_SCOPE = {'system_scope': 'all'}
NODE_INTERFACES = {
    'bios': 'no-bios',
    'boot': 'fake',
    'console': 'no-console',
    'deploy': 'fake',
    'inspect': 'no-inspect',
    'management': 'fake',
    'network': 'noop',
    'power': 'fake',
    'raid': 'no-raid',
    'rescue': 'no-rescue',
    'storage': 'noop',
    'vendor': 'no-vendor',
}
_A_MONTH = 30 * 24 * 3600

type Sections = dict[str, dict[str, object]]


def credentials(auth_url: str, scope: dict[str, str]) -> dict[str, str]:
    return {
        'auth_url': auth_url,
        'username': 'admin',
        'password': PASSWORD,
        'user_domain_id': 'default',
        **scope,
    }


def write_clouds(
    path: pathlib.Path, auth_url: str, **settings: str
) -> dict[str, str]:
    """Write a clouds.yaml and return the environment that selects it."""
    scopes = {'sandbox': PROJECT_SCOPE, 'sandbox-system': SYSTEM_SCOPE}
    clouds = {
        name: {
            'auth': credentials(auth_url, scope),
            'region_name': REGION,
            **settings,
        }
        for name, scope in scopes.items()
    }
    path.write_text(yaml.safe_dump({'clouds': clouds}))
    return {'OS_CLIENT_CONFIG_FILE': str(path), 'OS_CLOUD': 'sandbox'}


@dataclasses.dataclass(frozen=True)
class ServiceFiles:
    """The services' files. An option set to None keeps its default."""

    home: pathlib.Path
    db: databases.Database
    auth_url: str
    page_size: int | None
    policy_dir: pathlib.Path | None
    provider_config_dir: pathlib.Path | None

    def write(self) -> None:
        self._write('keystone', self._keystone())
        self._write('placement', self._placement())
        self._write('ironic', self._ironic())
        self._write('nova', self._nova('nova'))
        self._write('cell0', self._nova('nova_cell0'))
        self._write('glance-api', self._glance())
        self._write('neutron', self._neutron())
        for paste in pathlib.Path(__file__).parent.glob('*-paste.ini'):
            shutil.copy(paste, self.home)
        keys = self.home / 'keys'
        keys.mkdir(mode=0o700)
        (keys / '0').write_bytes(base64.urlsafe_b64encode(os.urandom(32)))

    def _write(self, service: str, sections: Sections) -> None:
        policy = (self.policy_dir or self.home) / f'{service}.yaml'
        common: Sections = {
            'oslo_policy': {'policy_file': policy},
            'oslo_concurrency': {'lock_path': self.home},
        }
        parser = configparser.ConfigParser(interpolation=None)
        for section, options in (common | sections).items():
            parser[section] = {
                name: str(value)
                for name, value in options.items()
                if value is not None
            }
        with (self.home / f'{service}.conf').open('w') as file:
            parser.write(file)

    def _database(self, name: str) -> dict[str, object]:
        return {'connection': self.db.url(name), 'sqlite_synchronous': False}

    def _login(self, scope: dict[str, str]) -> dict[str, object]:
        return {'auth_type': 'password', **credentials(self.auth_url, scope)}

    def _authtoken(self) -> dict[str, object]:
        return self._login(PROJECT_SCOPE) | {
            'www_authenticate_uri': self.auth_url,
            # Nova sends its own login as a service token, and that is admin.
            'service_token_roles': 'admin',
        }

    def _keystone(self) -> Sections:
        keys: dict[str, object] = {'key_repository': self.home / 'keys'}
        return {
            'DEFAULT': {
                'transport_url': TRANSPORT,
                'max_db_limit': self.page_size,
            },
            'database': self._database('keystone'),
            'cache': {
                'enabled': True,
                'backend': 'dogpile.cache.memory_pickle',
            },
            'identity': {'password_hash_rounds': 4},
            'token': {'expiration': _A_MONTH},
            'credential': keys,
            'fernet_receipts': keys,
            'fernet_tokens': keys,
        }

    def _placement(self) -> Sections:
        return {
            'placement_database': self._database('placement'),
            'keystone_authtoken': self._authtoken(),
        }

    def _ironic(self) -> Sections:
        interfaces = {
            f'enabled_{kind}_interfaces': name
            for kind, name in NODE_INTERFACES.items()
        }
        on_sqlite = isinstance(self.db, databases.SQLite)
        return {
            'DEFAULT': {
                'host': 'localhost',
                'my_ip': '127.0.0.1',
                'state_path': self.home,
                'transport_url': TRANSPORT,
                'rpc_transport': 'none',
                'enabled_hardware_types': 'fake-hardware',
                **interfaces,
            },
            'database': self._database('ironic'),
            'keystone_authtoken': self._authtoken(),
            'api': {'max_limit': self.page_size},
            'conductor': {
                'automated_clean': False,
                'automatic_lessee': True,
                # Nothing changes unless a test asks for it.
                'sync_power_state_interval': 0,
                'sync_local_state_interval': 0,
                'check_provision_state_interval': 0,
                'heartbeat_interval': _A_MONTH // 10,
                'heartbeat_timeout': _A_MONTH,
                # On SQLite, write requests run one at a time. One that waited
                # for a locked node would hold up all the others.
                'node_locked_retry_interval': 0 if on_sqlite else None,
            },
            'dhcp': {'dhcp_provider': 'none'},
            # Ironic fails a rebuild if it cannot read the image.
            'glance': self._login(PROJECT_SCOPE),
            'nova': {'send_power_notifications': False},
        }

    def _glance(self) -> Sections:
        stores = 'disk', 'os_glance_staging_store', 'os_glance_tasks_store'
        return {
            'DEFAULT': {
                'transport_url': TRANSPORT,
                'enabled_backends': 'disk:file',
                'enabled_import_methods': '[]',
            },
            'database': self._database('glance'),
            'keystone_authtoken': self._authtoken(),
            'paste_deploy': {
                'config_file': self.home / 'glance-api-paste.ini'
            },
            'glance_store': {'default_backend': 'disk'},
            **{
                store: {'filesystem_store_datadir': self.home / store}
                for store in stores
            },
        }

    def _neutron(self) -> Sections:
        return {
            'DEFAULT': {
                'host': 'controller',
                'state_path': self.home,
                'transport_url': TRANSPORT,
                'core_plugin': 'ml2',
                'service_plugins': 'segments',
                'send_events_interval': 1,
                'api_paste_config': self.home / 'neutron-api-paste.ini',
                'notify_nova_on_port_status_changes': False,
                'notify_nova_on_port_data_changes': False,
            },
            'database': self._database('neutron'),
            'keystone_authtoken': self._authtoken(),
            'placement': self._login(PROJECT_SCOPE),
            'nova': self._login(PROJECT_SCOPE),
        }

    def _nova(self, cell: str) -> Sections:
        return {
            'DEFAULT': {
                'host': 'controller',
                'my_ip': '127.0.0.1',
                'state_path': self.home,
                'transport_url': TRANSPORT,
                # Turn off service heartbeats. They would write to SQLite
                # without the lock that makes API writes run one at a time.
                'report_interval': 0,
                'service_down_time': _A_MONTH,
            },
            'database': self._database(cell),
            'api_database': self._database('nova_api'),
            'keystone_authtoken': self._authtoken(),
            'placement': self._login(PROJECT_SCOPE),
            'neutron': self._login(PROJECT_SCOPE),
            'oslo_limit': self._login(SYSTEM_SCOPE),
            'ironic': self._login(SYSTEM_SCOPE)
            # Fake hardware deploys at once, so do not pause between polls.
            | {'api_retry_interval': 0, 'api_max_retries': 1000},
            'api': {'max_limit': self.page_size},
            'compute': {
                'provider_config_location': self.provider_config_dir
                or self.home / 'provider_config'
            },
            'scheduler': {'max_placement_results': 1_000_000},
            'filter_scheduler': {'track_instance_changes': False},
        }

"""The least that any audit costs: the shell's start, and the services' work.

``openstack token issue`` starts and logs in as every command must. Then each
service is asked once for each fact, side by side and with tokens that are at
hand. Placement is not asked which aggregate or trait a provider has, only
whether it has one, so no real audit can get by with this little.
"""

from concurrent import futures
import itertools
import json
import os
import subprocess
import typing
import urllib.parse
import urllib.request

PAGE = 1000
NODE_FIELDS = (
    'uuid,name,owner,lessee,driver_internal_info,traits,instance_uuid,'
    'instance_info'
)
PREFIXES = ('CUSTOM_OWNER_', 'CUSTOM_LESSEE_')
VERSIONS = {
    'OpenStack-API-Version': 'compute 2.41, placement 1.39',
    'X-OpenStack-Ironic-API-Version': '1.65',
}


def get(service: str, path: str, **query: object) -> typing.Any:
    url, token = json.loads(os.environ['FLOOR_LOGINS'])[service]
    request = urllib.request.Request(
        f'{url}{path}?{urllib.parse.urlencode(query)}',
        headers={'X-Auth-Token': token, 'Accept': 'application/json'}
        | VERSIONS,
    )
    with urllib.request.urlopen(request) as reply:
        return json.load(reply)


def pages(service: str, path: str, key: str, **query: object) -> None:
    while True:
        page = get(service, path, limit=PAGE, **query)[path.split('/')[-1]]
        if len(page) < PAGE:
            return
        query['marker'] = page[-1][key]


def having_any(name: str, keys: list[str]) -> None:
    for some in itertools.batched(keys, PAGE):
        any_of = f'in:{",".join(some)}'
        get('placement', '/resource_providers', **{name: any_of})


def providers() -> None:
    get('placement', '/resource_providers')
    aggregates = get('compute', '/os-aggregates')['aggregates']
    having_any('member_of', [each['uuid'] for each in aggregates])
    traits = get('placement', '/traits', associated='true')['traits']
    having_any('required', [t for t in traits if t.startswith(PREFIXES)])


def main() -> None:
    shell = ['openstack', 'token', 'issue']
    subprocess.run(shell, check=True, stdout=subprocess.DEVNULL)
    with futures.ThreadPoolExecutor() as pool:
        for read in [
            pool.submit(
                pages, 'baremetal', '/v1/nodes', 'uuid', fields=NODE_FIELDS
            ),
            pool.submit(pages, 'identity', '/projects', 'id'),
            pool.submit(providers),
        ]:
            read.result()


if __name__ == '__main__':
    main()

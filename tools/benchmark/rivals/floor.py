"""Only the reads that an audit needs: concurrent, parsed and thrown away.

It starts and logs in as any openstacksdk client does, then prints the seconds
that the reads alone took.
"""

from concurrent import futures
import time
import typing

import openstack

THREADS = 8
PAGE = 1000
PREFIXES = ('CUSTOM_OWNER_', 'CUSTOM_LESSEE_')


class Service:
    def __init__(
        self, cloud: typing.Any, kind: str, version: str = ''
    ) -> None:
        self._session = cloud.session
        catalog = self._session.auth.get_access(self._session).service_catalog
        self._url = catalog.url_for(service_type=kind)
        self._headers = (
            {'OpenStack-API-Version': f'{kind} {version}'} if version else {}
        )

    def get(self, path: str, **query: object) -> typing.Any:
        return self._session.get(
            self._url + path,
            params=query,
            headers={**self._headers},
            log=False,
        ).json()

    def pages(self, path: str, key: str, **query: object) -> None:
        while True:
            page = self.get(path, limit=PAGE, **query)[path.split('/')[-1]]
            if len(page) < PAGE:
                return
            query['marker'] = page[-1][key]


def main() -> None:
    cloud = openstack.connect('sandbox')
    keystone = Service(cloud, 'identity')
    nova = Service(cloud, 'compute', '2.41')
    placement = Service(cloud, 'placement', '1.39')
    ironic = Service(openstack.connect('sandbox-system'), 'baremetal', '1.65')

    started = time.perf_counter()
    with futures.ThreadPoolExecutor(THREADS) as pool:

        def providers(**query: str) -> None:
            placement.get('/resource_providers', **query)

        reads = [
            pool.submit(
                ironic.pages,
                '/v1/nodes',
                'uuid',
                fields='uuid,name,owner,lessee,traits',
            ),
            pool.submit(
                ironic.pages,
                '/v1/nodes',
                'uuid',
                fields='uuid,instance_info,driver_internal_info',
                associated=True,
            ),
            pool.submit(keystone.pages, '/projects', 'id'),
            pool.submit(providers),
        ]
        aggregates = pool.submit(nova.get, '/os-aggregates')
        traits = placement.get(
            '/traits', name='startswith:CUSTOM_', associated='true'
        )
        reads += [
            pool.submit(providers, required=trait)
            for trait in traits['traits']
            if trait.startswith(PREFIXES)
        ]
        reads += [
            pool.submit(providers, member_of=aggregate['uuid'])
            for aggregate in aggregates.result()['aggregates']
        ]
        for read in reads:
            read.result()
    print(time.perf_counter() - started)


if __name__ == '__main__':
    main()

"""The clients for one cloud's Keystone, Nova, Placement and Ironic."""

import functools

from osc_tenancy import errors
from osc_tenancy.cloud import ironic, keystone, nova, placement, transport
from osc_tenancy.cloud.login import Login
from osc_tenancy.cloud.run import Run
from osc_tenancy.core.state.snapshot import User


class Services:
    def __init__(
        self,
        run: Run,
        main: Login,
        baremetal: Login | None = None,
    ) -> None:
        if not main.token.project_id:
            raise errors.TenancyError(
                'Nova and Placement take only a login to a project. Use one: '
                'it is rescoped to the system for Ironic.'
            )
        self.run, self.login = run, main
        self.identity = main.cloud_identity
        self.login_project = main.token.project_id
        self.user = User(main.token.user_id or '', main.token.username or '')
        self.baremetal_login = baremetal or main
        self.keystone = keystone.Keystone(main.channel(transport.KEYSTONE))
        self.nova = nova.Nova(main.channel(transport.NOVA))
        self.placement = placement.Placement(main.channel(transport.PLACEMENT))

    def nova_for_the_lock(self) -> nova.Nova:
        run = self.run.for_the_lock()
        return nova.Nova(self.login.channel(transport.NOVA, run=run))

    @functools.cached_property
    def ironic(self) -> ironic.Ironic:
        """Return a client that is proven to see every node.

        The proof takes requests, so it is put off until Ironic is needed.
        """
        return ironic.Ironic.with_whole_view(self.baremetal_login)

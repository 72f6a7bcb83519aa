"""The [tenancy] group of nova.conf, read by the filter and by --nova-conf."""

from oslo_config import cfg

from osc_tenancy.core.state.entitlement import Rules

GROUP = 'tenancy'

OPTIONS = [
    cfg.FloatOpt(
        'cache_seconds',
        default=0,
        min=0,
        help="""
How many seconds a scheduler worker caches what it read from Ironic. A change
of owner or lessee takes effect within this time. With 0, every scheduling
request asks Ironic.
""",
    ),
    cfg.FloatOpt(
        'max_clock_skew',
        default=90,
        min=2,
        help="""
How many seconds an Ironic conductor's clock may be behind. Each request reads
again the nodes that changed this long before the last one. Keep it above
Ironic's ``[conductor]heartbeat_timeout``, since Ironic gives no work to a
conductor that is further behind than that.
""",
    ),
    cfg.FloatOpt(
        'weight_multiplier',
        default=100,
        help="""
How strongly ``NodeOwnerWeigher`` prefers a project's own nodes. The default
outweighs Nova's own weighers, except those for failed builds and for moves
between cells.
""",
    ),
    cfg.FloatOpt(
        'timeout',
        default=20,
        min=0.1,
        help="""
How long a request may wait for Ironic, in seconds, before its bare metal
candidates are refused. Keep it well under ``[DEFAULT]long_rpc_timeout``.
""",
    ),
    cfg.StrOpt(
        'lessee',
        default='both',
        choices=[
            ('both', 'The owner and the lessee may use a leased node.'),
            ('exclusive', 'Only the lessee may use a leased node.'),
            ('ignore', 'A lease grants nothing.'),
        ],
        help="""
Who may use a node that has a lessee. A lessee that Ironic set automatically
during a deployment never counts.
""",
    ),
    cfg.ListOpt(
        'shared_owners',
        default=[],
        help="""
IDs of projects that only enrol nodes. A node that one of them owns counts as
having no owner.
""",
    ),
    cfg.ListOpt(
        'exempt_projects',
        default=[],
        help="""
IDs of projects that may use any node. A scheduling request does not say who
is an administrator, so list the admin project here if it needs that.
""",
    ),
    cfg.StrOpt(
        'unowned_nodes',
        default='open',
        choices=[
            ('open', 'Every project may use unowned nodes.'),
            ('closed', 'Only exempt projects may use unowned nodes.'),
        ],
        help='Who may use nodes that have no owner and no lessee.',
    ),
]


def rules(conf: cfg.ConfigOpts) -> Rules:
    """Return the entitlement rules that these options describe."""
    group = conf[GROUP]
    return Rules(
        lessee=group.lessee,
        shared_owners=frozenset(group.shared_owners),
        exempt_projects=frozenset(group.exempt_projects),
        unowned_open=group.unowned_nodes == 'open',
    )


def list_opts() -> list[tuple[str, list[cfg.Opt]]]:
    """List the options for oslo-config-generator and the manual."""
    return [(GROUP, OPTIONS)]

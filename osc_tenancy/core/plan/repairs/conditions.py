"""The conditions that one change gives and another needs."""

POOL_FILLED = 'pool-filled'


def made(aggregate: str) -> str:
    """It exists and is ours."""
    return f'made:{aggregate}'


def marked(aggregate: str) -> str:
    return f'marked:{aggregate}'


def keyed(aggregate: str) -> str:
    """It has the tenant keys that it should."""
    return f'keyed:{aggregate}'


def unkeyed(aggregate: str) -> str:
    """It has no tenant keys that it should not."""
    return f'unkeyed:{aggregate}'


def cleared(aggregate: str) -> str:
    """The private nodes that do not belong in it have left."""
    return f'cleared:{aggregate}'


def unhosted(aggregate: str) -> str:
    return f'unhosted:{aggregate}'


def emptied(aggregate: str) -> str:
    """The shared providers have left it."""
    return f'emptied:{aggregate}'


def pooled(project: str) -> str:
    return f'pooled:{project}'


def homed(project: str) -> str:
    """It will reach all its nodes when it is confined."""
    return f'homed:{project}'


def in_pool(provider: str) -> str:
    return f'in-pool:{provider}'


def gated(host: str) -> str:
    """The host filter admits its tenants through aggregates that stay."""
    return f'gated:{host}'


def room(node: str) -> str:
    """Its stale traits are gone."""
    return f'room:{node}'


def in_ironic(node: str, trait: str) -> str:
    return f'ironic:{node}:{trait}'

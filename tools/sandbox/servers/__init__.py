"""The code that runs in the services' interpreter, one process a service.

It is imported there as the top-level package ``servers``, so that it needs
none of the client's libraries. Each service's module has ``load``, which
returns the real WSGI application, and ``ACTIONS``, the functions that the
sandbox can call in that process.
"""

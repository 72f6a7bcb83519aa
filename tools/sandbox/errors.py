"""The one error that the sandbox raises."""


class SandboxError(Exception):
    """The sandbox could not start, or could not do what was asked."""

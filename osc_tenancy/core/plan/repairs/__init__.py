"""The changes that would take the whole cloud to its desired state.

Each module drafts one kind of change, and gives each change the code of the
finding that it repairs, so that ignoring the finding also skips the change.
A change that repairs no leak or lockout gets a drift code.
"""

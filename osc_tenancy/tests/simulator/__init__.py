"""The real commands, side by side on a cloud in memory, from one seed.

Each command runs from its parsed flags to its exit code, through the real
reader, lock, applier, writer and client libraries. Only the outside is
replaced: ``services`` answers their requests, and ``kernel`` is their clock,
and so decides which thread runs next and when a signal arrives.

``history`` picks what happens, ``oracle`` judges it by a naive scheduler, and
``mirror`` holds the cloud in memory to the real services.

It does not simulate logins that fail, paging, or a request that lands long
after its sender gave up. The tests on the real services cover the first two.
"""

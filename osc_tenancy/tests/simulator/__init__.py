"""The real commands, side by side on a cloud in memory, from one seed.

Each command runs from its parsed flags to its exit code, through the real
reader, lock, applier, writer and client libraries. Only the outside is
replaced: ``services`` answers their requests, and ``kernel`` is their clock,
and so decides which thread runs next and when a signal arrives.

``history`` picks what happens, ``oracle`` judges it by a naive scheduler, and
``mirror`` holds the cloud in memory to the real services.

Safety
  Each write is made under the lock, and keeps the gate's three rules. A run
  that ends or is asked to stop has locked nobody out. No heal alters a stored
  policy, or acts against a lost one. A run that an operator's edit overlaps is
  held only to the lock and to liveness.

Honesty
  Each exit 0 means what the manual says.

Liveness
  Once the faults stop, one heal leaves nothing that heal could repair, and no
  hold keeps a leak open on another node.

Every tenth history is days of ``cron``, in which nova.conf is reverted and
restored, Placement fails the scheduler, and two schedulers disagree. No probe
may record more than is true, and no heal may exit 0 on a reverted cloud later
than the check interval allows. ``coverage`` fails a run that meets any
command, fault or overlap too seldom.

It does not simulate logins that fail, paging, or a request that lands long
after its sender gave up. The tests on the real services cover the first two.
"""

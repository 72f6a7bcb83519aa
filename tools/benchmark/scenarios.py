"""What is raced against what. Each scenario seeds a cloud and yields races."""

from collections import abc
import dataclasses
import functools
import json
import pathlib
import sys
import tempfile

from osc_tenancy.core.state.aggregates import SETTINGS_NAME
from osc_tenancy.files import snapshots
from tools import sandbox
from tools.benchmark import (
    fleets,
    measure,
    owner_filter,
    race,
    scheduling,
    seed,
    shapes,
)

type Races = abc.Iterator[race.Race]

_RIVALS = pathlib.Path(__file__).with_name('rivals')
_SCRIPT = [sys.executable, str(_RIVALS / 'script.py')]
_FINDINGS = 3
_CHANGED_NODES = 10
_SCHEDULER = '--scheduler prefilter'
# The shared sandbox has no scheduler to ask.
_HEAL = f'heal {_SCHEDULER} --no-probe'
_UNDO = 'undo journal --no-probe'
_TRANSFER = f'node transfer --to team-2 --no-probe {_SCHEDULER} ' + ' '.join(
    f'node-{n}' for n in range(_CHANGED_NODES)
)


def _tenancy(arguments: str) -> list[str]:
    return ['openstack', 'tenancy', *arguments.split()]


def _command(arguments: str, status: int = 0) -> measure.Contender:
    name = arguments.replace(f' {_SCHEDULER}', '').replace(' --no-probe', '')
    return measure.Contender(name, _tenancy(arguments), status)


_AUDIT = measure.Contender('ours', _tenancy(f'audit {_SCHEDULER}'))
_SCRIPT_AUDIT = measure.Contender('script', [*_SCRIPT, 'audit'])
_LOOP = measure.Contender('shell loop', ['sh', str(_RIVALS / 'loop.sh')])
# What any openstack command costs before it does its work.
_LOGIN = measure.Contender('token issue', ['openstack', 'token', 'issue'])


@dataclasses.dataclass(frozen=True)
class Scenarios:
    box: sandbox.Sandbox
    #: Shrink every fleet, to check the benchmark and not to time anything.
    quick: bool

    def warm_up(self) -> Races:
        """Compile the bytecode, and have the services load what they need."""
        fleet = fleets.generate(10, 2)
        contenders = [*self._first_heals(fleet), self._floor, _LOGIN]
        yield race.Race('Warm-up', contenders, runs=1)

    def audit(self) -> Races:
        """Audit 10,000 nodes."""
        fleet = self._load(10_000, 200)
        contenders = [_AUDIT, self._floor, _SCRIPT_AUDIT]
        yield race.Race(f'Audit: {fleet}', contenders, plotted=True)

    def heal(self) -> Races:
        """Heal 1,000 nodes for the first time."""
        fleet = self._fleet(1_000, 50)
        title = f'First heal: {fleet}'
        yield race.Race(title, self._first_heals(fleet), plotted=True)

    def pages(self) -> Races:
        """Audit 10,000 nodes at 500 ms a page, against one at a time."""
        fleet = self._load(10_000, 200)
        in_turn = _command(f'audit {_SCHEDULER} --concurrency 1')
        one = race.Race(
            f'Audit, 500 ms a page: {fleet}',
            [_AUDIT, in_turn],
            page_delay=0.5,
        )
        yield one
        with self.box.second_worker('baremetal') as url:
            yield dataclasses.replace(
                one,
                title=f'{one.title}, two Ironic workers',
                second_workers={'baremetal': url},
            )

    def large(self) -> Races:
        """Heal 10,000 nodes for the first time."""
        fleet = self._fleet(10_000, 200)
        ours, _ = self._first_heals(fleet)
        yield race.Race(f'First heal: {fleet}', [ours])

    def pool(self) -> Races:
        """Make, undo, purge and shrink pools of 5,000 and 15,000 projects."""
        for projects in (5_000,) if self.quick else (5_000, 15_000):
            fleet = self._fleet(20, projects)
            yield race.Race(f'Pool: {fleet}', self._pool_life(fleet), runs=1)

    def latency(self) -> Races:
        """Heal 1,000 nodes for the first time, at 20 ms a request."""
        fleet = self._fleet(1_000, 50)
        yield race.Race(
            f'First heal, 20 ms a request: {fleet}',
            self._first_heals(fleet),
            delay=0.02,
            plotted=True,
        )

    def changes(self) -> Races:
        """Heal 10 changed nodes among 10,000, and none, against an audit."""
        fleet = self._load(10_000, 200)
        changed = fleet.with_new_owners(_CHANGED_NODES)
        heals = self._heals(changed, lambda: self._change(fleet))
        yield race.Race(
            f'Heal of {_CHANGED_NODES} changed nodes: {fleet}',
            [
                dataclasses.replace(_AUDIT, name='our audit'),
                measure.Contender('idle heal', _tenancy(_HEAL)),
                *heals,
            ],
        )

    def show(self) -> Races:
        """Show one node, against listing the aggregates."""
        for size in self._sizes:
            fleet = self._load(*size)
            listing = ['openstack', 'aggregate', 'list']
            contenders = [
                measure.Contender('aggregate list', listing),
                _command(f'node show node-0 {_SCHEDULER}'),
            ]
            yield race.Race(f'One node: {fleet}', contenders)

    def small(self) -> Races:
        """Audit and heal 100 nodes."""
        fleet = self._load(100, 10)
        contenders = [_AUDIT, self._floor, _SCRIPT_AUDIT, _LOGIN]
        yield race.Race(f'Audit: {fleet}', contenders)
        yield race.Race(f'First heal: {fleet}', self._first_heals(fleet))

    def shell(self) -> Races:
        """Audit 10 nodes, against a shell loop."""
        fleet = fleets.generate(2 if self.quick else 10, 2)
        seed.load(self.box, fleet, healed=True)
        yield race.Race(f'Audit: {fleet}', [_AUDIT, _LOOP])

    def nodes(self) -> Races:
        """Audit 100,000 nodes."""
        yield self._shape('Many nodes', self._fleet(100_000, 200))

    def projects(self) -> Races:
        """Audit 5,000 projects with two nodes each."""
        fleet = self._fleet(10_000, 5_000, even=True)
        yield self._shape('Many projects', fleet)

    def leases(self) -> Races:
        """Audit 10,000 nodes, all leased and deployed."""
        fleet = self._fleet(10_000, 200, leased=True)
        yield self._shape('All leased and deployed', fleet)

    def lessees(self) -> Races:
        """Audit 10,000 nodes that 5,000 projects own, lease and use."""
        fleet = self._fleet(10_000, 5_000, even=True, leased=True)
        yield self._shape('Many lessees', fleet)

    def memory(self) -> Races:
        """Audit snapshots in which each node has its own owner and lessee."""
        for size in (100,) if self.quick else (10_000, 50_000, 100_000):
            path = self.box.home / 'leased.json'
            snapshots.save(str(path), shapes.all_leased(size))
            audit = _tenancy(f'audit {_SCHEDULER} --snapshot {path.name}')
            yield race.Race(
                f'{size:,} leased nodes, and as many projects',
                [measure.Contender('ours', audit)],
                runs=1,
            )

    def hosts(self) -> Races:
        """Audit 10,000 nodes beside 5,000 VM hosts."""
        count = 50 if self.quick else 5_000
        fleet = self._fleet(10_000, 200, vm_hosts=count)
        yield self._shape(f'{count:,} VM hosts', fleet)

    def shapes(self) -> Races:
        """Audit and plan awkward snapshots, against healed ones (by CPU)."""
        for make in shapes.ALL:
            shape = make(100 if self.quick else 10_000)
            snapshots.save(str(self.box.home / 'healed.json'), shape.healed)
            snapshots.save(str(self.box.home / 'awkward.json'), shape.awkward)
            mode = f'--scheduler {shape.scheduler} --snapshot'
            awkward = f'{mode} awkward.json {" ".join(shape.flags)}'
            status = 0 if shape.clean else _FINDINGS
            yield race.Race(
                str(make.__doc__),
                [
                    measure.Contender(
                        'healed', _tenancy(f'audit {mode} healed.json')
                    ),
                    measure.Contender(
                        'audit', _tenancy(f'audit {awkward}'), status
                    ),
                    measure.Contender(
                        'dry run',
                        _tenancy(f'heal --dry-run {awkward}'),
                        status,
                    ),
                ],
                judged_by=measure.CPU,
            )

    def filter(self) -> Races:
        """Filter 10,000 candidates, against one listing of them."""
        print(
            '\n[filter] '
            f'{owner_filter.report(self.box, self._load(10_000, 200))}'
        )
        return iter(())

    def scheduling(self) -> Races:
        """Schedule a server among 10,000 nodes, under each set-up."""
        runs = 1 if self.quick else 3
        with sandbox.Sandbox() as box:
            for even, set_ups in (
                (False, scheduling.RECOMMENDED + scheduling.OTHERS),
                (True, scheduling.RECOMMENDED),
            ):
                fleet = self._fleet(10_000, 200, vm_hosts=0, even=even)
                seed.load(box, fleet, healed=True)
                seed.stamp_nodes(box, changed=0)
                table = scheduling.report(box, fleet, set_ups, runs)
                print(f'\n[scheduling] {table}', flush=True)
        return iter(())

    def checks(self) -> Races:
        """Probe a real scheduler and make a light check, against an audit."""
        with sandbox.Sandbox() as box:
            box.load_boot_services()
            for size in self._sizes:
                fleet = self._fleet(*size)
                seed.load(box, fleet, healed=True)
                # The probe comes first, since the others rely on its record.
                lines = (
                    *('probe', 'audit', 'heal', 'heal --check-interval 0'),
                    'project show team-0 --flavor metal',
                )
                yield race.Race(
                    f'Checks: {fleet}', [*map(_command, lines)], box=box
                )

    def startup(self) -> Races:
        """Load the plugin, as every other openstack command does."""
        script = [sys.executable, str(_RIVALS / 'startup.py')]
        yield race.Race(
            'Start-up',
            [measure.Contender('plugin', script, prints='adds ms')],
            runs=9,
        )

    def commands(self) -> Races:
        """Run every other command and format, on 100 and 10,000 nodes."""
        for size in self._sizes:
            fleet = self._load(*size)
            yield race.Race(f'Reading: {fleet}', self._readers(), runs=1)
            yield race.Race(
                f'Writing {_CHANGED_NODES} changes: {fleet}',
                self._writers(fleet),
                runs=1,
            )
            seed.load(self.box, fleet, healed=False)
            yield race.Race(f'Never healed: {fleet}', self._reports(), runs=1)

    def tickets(self) -> Races:
        """Answer tickets, transfer 10 nodes and purge, against an audit."""
        for size in self._sizes:
            fleet = self._load(*size)
            commands = [
                _command(f'{line} {_SCHEDULER}', status)
                for line, status in (
                    ('audit', 0),
                    ('access list', 0),
                    ('access list -f csv', 0),
                    ('project show team-0', 0),
                    ('purge --dry-run', _FINDINGS),
                )
            ]
            commands += (
                _command('settings show'),
                _command('settings set --confine team-0 --dry-run', _FINDINGS),
            )
            transfer = measure.Contender(
                'node transfer',
                _tenancy(_TRANSFER),
                prepare=functools.partial(self._load, *size),
            )
            yield race.Race(f'Tickets: {fleet}', commands)
            yield race.Race(
                f'Transfer: {fleet}', [commands[0], transfer], runs=1
            )

    def history(self) -> Races:
        """Read a year of journals, each of a transfer of 10 nodes."""
        count, home = 100 if self.quick else 10_000, self.box.home
        for size in self._sizes:
            fleet = self._load(*size)
            self._remove('journal')
            measure.run(self.box, _command(f'{_TRANSFER} --journal journal'))
            with tempfile.TemporaryDirectory(dir=home) as year:
                for number in range(count):
                    (home / 'journal').copy(f'{year}/{number}.jsonl')
                contenders = [
                    measure.Contender(name, _tenancy(f'history {arguments}'))
                    for name, arguments in (
                        ('one journal', 'journal'),
                        ('all', year),
                        ('--node', f'{year} --node node-0'),
                        ('-f csv', f'{year} -f csv'),
                    )
                ]
                yield race.Race(f'{count:,} journals: {fleet}', contenders)

    @property
    def _sizes(self) -> list[tuple[int, int]]:
        """Return the nodes and projects of a small cloud and a large one."""
        return [(100, 10)] if self.quick else [(100, 10), (10_000, 200)]

    @property
    def _floor(self) -> measure.Contender:
        box = self.box
        logins = {
            client.service_type: (client.endpoint_override, client.get_token())
            for client in (box.keystone, box.nova, box.placement, box.ironic)
        }
        return measure.Contender(
            'floor',
            [sys.executable, str(_RIVALS / 'floor.py')],
            env={'FLOOR_LOGINS': json.dumps(logins)},
        )

    def _pool_life(self, fleet: fleets.Fleet) -> list[measure.Contender]:
        box = self.box
        healed = functools.partial(seed.load, box, fleet, healed=True)

        def unhealed() -> None:
            self._remove('journal')
            seed.load(box, fleet, healed=False)

        def with_projects_deleted() -> None:
            healed()
            seed.delete_projects(box, fleet, len(fleet.projects) // 100)

        def is_empty() -> bool:
            return all(a['name'] == SETTINGS_NAME for a in box.aggregates())

        heal = _tenancy(f'{_HEAL} --journal journal')
        purge = _tenancy(f'purge --yes {_SCHEDULER} --no-probe')
        return [
            measure.Contender('heal', heal, prepare=unhealed),
            measure.Contender('undo', _tenancy(_UNDO), check=is_empty),
            measure.Contender('purge', purge, prepare=healed, check=is_empty),
            measure.Contender(
                '1% deleted', _tenancy(_HEAL), prepare=with_projects_deleted
            ),
        ]

    def _readers(self) -> list[measure.Contender]:
        self._remove('cloud.json')
        reads = [
            f'{command} {_SCHEDULER}'
            for command in (
                'audit',
                'list',
                'node show node-0',
                'project show team-0',
            )
        ]
        return [
            *map(_command, reads),
            _command('snapshot save cloud.json'),
            *(_command(f'{read} --snapshot cloud.json') for read in reads),
        ]

    def _writers(self, fleet: fleets.Fleet) -> list[measure.Contender]:
        """Each of these starts from where the one before it ended."""
        self._remove('plan.json', 'journal')
        self._change(fleet)
        return [
            _command(f'{_HEAL} --dry-run --save-plan plan.json', _FINDINGS),
            _command(f'{_HEAL} --plan plan.json'),
            dataclasses.replace(
                _command(f'{_HEAL} --journal journal'),
                prepare=lambda: self._change(fleet),
            ),
            _command(_UNDO),
        ]

    def _reports(self) -> list[measure.Contender]:
        """These print a row or more for each node."""
        self._remove('cloud.json', 'plan.json')
        preview = f'{_HEAL} --dry-run'
        return [
            *(
                _command(f'audit {_SCHEDULER} -f {form}', _FINDINGS)
                for form in ('json', 'table', 'csv', 'yaml')
            ),
            _command(f'audit {_SCHEDULER} --max-width 80', _FINDINGS),
            _command(preview, _FINDINGS),
            _command(f'{preview} -f json --save-plan plan.json', _FINDINGS),
            _command('snapshot save cloud.json'),
            _command(f'{preview} --snapshot cloud.json', _FINDINGS),
        ]

    def _shape(self, title: str, fleet: fleets.Fleet) -> race.Race:
        seed.load(self.box, fleet, healed=True)
        return race.Race(f'{title}: {fleet}', [_AUDIT, self._floor])

    def _first_heals(self, fleet: fleets.Fleet) -> list[measure.Contender]:
        return self._heals(
            fleet, lambda: seed.load(self.box, fleet, healed=False)
        )

    def _heals(
        self, fleet: fleets.Fleet, prepare: abc.Callable[[], None]
    ) -> list[measure.Contender]:
        """Ours and the script start alike, and must end alike."""
        return [
            measure.Contender(
                name,
                command,
                prepare=prepare,
                check=lambda: seed.is_healed(self.box, fleet),
            )
            for name, command in (
                ('ours', _tenancy(_HEAL)),
                ('script', [*_SCRIPT, 'heal']),
            )
        ]

    def _fleet(
        self,
        nodes: int,
        projects: int,
        *,
        vm_hosts: int = 4,
        even: bool = False,
        leased: bool = False,
    ) -> fleets.Fleet:
        if self.quick:
            nodes, projects = max(nodes // 100, 50), max(projects // 100, 3)
        return fleets.generate(
            nodes, projects, vm_hosts=vm_hosts, even=even, leased=leased
        )

    def _load(self, nodes: int, projects: int) -> fleets.Fleet:
        fleet = self._fleet(nodes, projects)
        seed.load(self.box, fleet, healed=True)
        return fleet

    def _change(self, fleet: fleets.Fleet) -> None:
        seed.load(self.box, fleet, healed=True)
        seed.change_owners(
            self.box, fleet, fleet.with_new_owners(_CHANGED_NODES)
        )

    def _remove(self, *names: str) -> None:
        for name in names:
            (self.box.home / name).unlink(missing_ok=True)


ALL: dict[str, abc.Callable[[Scenarios], Races]] = {
    scenario.__name__: scenario
    for scenario in (
        Scenarios.audit,
        Scenarios.heal,
        Scenarios.pages,
        Scenarios.large,
        Scenarios.pool,
        Scenarios.latency,
        Scenarios.changes,
        Scenarios.show,
        Scenarios.small,
        Scenarios.shell,
        Scenarios.nodes,
        Scenarios.projects,
        Scenarios.leases,
        Scenarios.lessees,
        Scenarios.memory,
        Scenarios.hosts,
        Scenarios.shapes,
        Scenarios.filter,
        Scenarios.scheduling,
        Scenarios.checks,
        Scenarios.startup,
        Scenarios.commands,
        Scenarios.tickets,
        Scenarios.history,
    )
}

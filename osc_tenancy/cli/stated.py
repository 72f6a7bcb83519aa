"""From the operator's options and Nova's files to the core's settings."""

import argparse
import difflib

import msgspec

from osc_tenancy import errors
from osc_tenancy.cloud.reader import Wanted
from osc_tenancy.core.findings.catalogue import Code, Severity
from osc_tenancy.core.plan.selection import Selection
from osc_tenancy.core.state import lookup
from osc_tenancy.core.state.entitlement import Rules
from osc_tenancy.core.state.settings import Scheduler, Settings, StaticTraits
from osc_tenancy.core.state.snapshot import Snapshot


class Stated:
    """Reads the files first, to refuse a bad one before any request."""

    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        self._from_conf: Scheduler | None = None
        self._static_traits: dict[str, StaticTraits] = {}
        # These import oslo.config and a YAML parser, which most runs need not.
        if options.nova_conf:
            from osc_tenancy.files import nova_conf

            self._from_conf = nova_conf.load(options.nova_conf)
        if options.provider_config:
            from osc_tenancy.files import provider_config

            self._static_traits = provider_config.load(options.provider_config)
        self.fail_on = Severity[options.fail_on.upper()]
        self.selection = Selection(
            nodes=tuple(options.node),
            projects=tuple(options.project),
            ignore_codes=tuple(map(_code, options.ignore_code)),
            ignore_nodes=tuple(options.ignore_node),
            ignore_projects=tuple(options.ignore_project),
            ignore_aggregates=tuple(options.ignore_aggregate),
        )
        #: The settings that are known without looking up any name.
        self.mechanisms = Settings(
            self._scheduler(Rules()), traits=options.traits == 'on'
        )
        if options.confine and not self.mechanisms.prefilter:
            raise errors.TenancyError(
                '--confine needs the pre-filter, since nothing else can keep '
                'a project off shared nodes and VM hosts.'
            )

    @property
    def wanted(self) -> Wanted:
        return Wanted.by(self.mechanisms)

    def settings(self, snapshot: Snapshot, whole: bool = True) -> Settings:
        """Look the names up. Unless ``whole``, the snapshot lacks nodes."""
        options, names = self._options, lookup.Lookup(snapshot)

        def project(text: str) -> str:
            return lookup.one('project', text, names.projects(text))

        # An owner is free text, so it need not be a project's ID.
        owners = set()
        for text in options.shared_owner:
            is_an_owner = not whole or names.is_holder(text)
            if is_an_owner:
                owners.add(text)
            if names.projects(text) or not is_an_owner:
                owners.add(project(text))

        # The owner filter's own rules apply unless a flag says otherwise.
        base = (self._from_conf and self._from_conf.owner_filter) or Rules()
        unowned = options.unowned_nodes
        rules = Rules(
            lessee=options.lessee or base.lessee,
            shared_owners=frozenset(owners) or base.shared_owners,
            exempt_projects=frozenset(map(project, options.exempt_project))
            or base.exempt_projects,
            unowned_open=unowned == 'open' if unowned else base.unowned_open,
        )
        return Settings(
            scheduler=self._scheduler(rules),
            rules=rules,
            traits=self.mechanisms.traits,
            shared_pool=bool(options.shared_pool),
            append_only=options.mode == 'append',
            adopt=frozenset(
                lookup.one('aggregate', text, names.aggregates(text))
                for text in options.adopt
            ),
            confine=frozenset(map(project, options.confine)),
            static_traits=self._static_traits,
        )

    def _scheduler(self, rules: Rules) -> Scheduler | None:
        options, scheduler = self._options, self._from_conf
        if options.scheduler:
            scheduler = Scheduler.from_modes(options.scheduler, rules)
        if scheduler and options.max_placement_results:
            scheduler = msgspec.structs.replace(
                scheduler, max_results=options.max_placement_results
            )
        return scheduler


def _code(text: str) -> str:
    known = [code.value for code in Code]
    if text in known:
        return text
    guesses = difflib.get_close_matches(text, known, 1)
    raise errors.TenancyError(
        f'No finding has the code {text!r}.'
        + ''.join(f' Did you mean {guess}?' for guess in guesses)
    )

"""Finds the run that separates a setting's own cost from that of the settings that it forces."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cipherwatt.analysis.comparison import baseline_of, leading_metric
from cipherwatt.analysis.contrast import Change, changed_settings, contrast
from cipherwatt.analysis.labels import listed
from cipherwatt.analysis.metrics import METRICS, percent
from cipherwatt.analysis.results import RunResult
from cipherwatt.bench.arguments import command_for
from cipherwatt.bench.discovery.catalog import Catalog
from cipherwatt.bench.running.bench import Rig
from cipherwatt.bench.running.runner import COUNT
from cipherwatt.model.settings import Trait
from cipherwatt.model.setup import Setup

_MOST_EXAMINED, _MOST_OFFERED = 50, 3


@dataclass(frozen=True)
class Isolation:
    """`setup` differs from `after` in `change` alone. The `others` came with that change."""

    change: Change
    others: tuple[Change, ...]
    setup: Setup
    after: Setup

    def __str__(self) -> str:
        others = listed([str(change) for change in self.others])
        return (
            f"The change of {self.change} came with {others}, so the difference is not the cost of "
            f"the {self.change.title} alone."
        )

    def outcome(self, before: RunResult, after: RunResult) -> str:
        """Say what the change costs, from the runs of `setup` and of `after`."""
        metric = leading_metric([before, after])
        found = contrast(before, after, metric)
        cost_before = METRICS[metric].format(before.headline(metric))
        costs = f"{cost_before} to {after.headline_text(metric)}"
        verdict, gap = str(found), found.difference
        if gap.interval and not (gap.is_clear or gap.too_close):
            verdict = f"{percent(gap.change, True)}, {verdict}"
        return f"With only the {self.change} changed, a transaction goes from {costs}: {verdict}."


def isolation(
    catalog: Catalog, one: Setup, other: Setup, recorded: Sequence[Setup] = ()
) -> Isolation | None:
    """Find a change that cannot be made alone, and the setup that undoes it, unless recorded.

    A post-quantum group needs wolfSSL, for instance, so its fair baseline is wolfSSL too.
    """
    if (one.board, one.workload) != (other.board, other.workload):
        return None
    found = [*_isolations(catalog, one, other), *_isolations(catalog, other, one)]
    # What a user most likely chose is an algorithm, or else comes early in the form.
    order = [*sorted(one.having(Trait.ALGORITHM)), *one.values()]
    found.sort(key=lambda candidate: order.index(candidate.change.name))
    return found[0] if found and found[0].setup not in recorded else None


def _isolations(catalog: Catalog, before: Setup, after: Setup) -> Iterator[Isolation]:
    changes = changed_settings(before, after)
    if len(changes) < 2:
        return
    # The group and the suite follow the key, so a change of theirs was then not the user's choice.
    candidates = [change for change in changes if change.name == "key"] or changes
    for change in candidates:
        if change.name in before.having(Trait.BETWEEN_TRANSACTIONS):
            continue  # What it forces is part of its cost, which the whole period shows.
        if not catalog.form(before.values() | {change.name: change.after}).refused:
            continue
        undone = catalog.form(after.values() | {change.name: change.before})
        if not undone.refused:
            others = tuple(other for other in changes if other != change)
            yield Isolation(change, others, undone.setup, after)


def _is_forced(catalog: Catalog, after: Setup, change: Change) -> bool:
    """Whether a setup could not have kept the value before. A sweep varies the others itself."""
    form = catalog.form(after.values() | {change.name: change.before})
    return bool(form.refused) or form.values.get(change.name) != change.before


def next_runs(catalog: Catalog, results: Sequence[RunResult]) -> list[str]:
    """Offer, as commands, the runs that would make fair comparisons with a report's baseline."""
    measured = [result for result in results if result.ok and result.run.info.setup.workload]
    measured = [result for result in measured if not result.run.info.follows_up]
    if len(measured) < 2:
        return []
    base, offers = baseline_of(measured).run.info.setup, []
    recorded = [result.run.info.setup for result in results]
    for result in measured[:_MOST_EXAMINED]:
        found = isolation(catalog, base, result.run.info.setup, recorded)
        if found and all(_is_forced(catalog, found.after, other) for other in found.others):
            recorded.append(found.setup)
            command = command_for(catalog, found.setup, Rig(), int(COUNT.default))
            offers.append(
                f"{found} To measure that, add this run, with your port and meter flags: "
                f"{command} --append --out SESSION.h5"
            )
    return offers[:_MOST_OFFERED]

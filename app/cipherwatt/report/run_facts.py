"""What a report lists of how each run was made. What runs share is listed once."""

from collections import Counter
from collections.abc import Sequence

from cipherwatt.analysis.footprint import CONFIGURATION, MODULES, SIZE_METRICS, is_whole_image
from cipherwatt.analysis.labels import followed_runs
from cipherwatt.analysis.run_columns import RunRow
from cipherwatt.analysis.short_names import reference
from cipherwatt.model.run import Run
from cipherwatt.model.settings import Values
from cipherwatt.model.units import MISSING

_Facts = dict[str, str]


def run_facts(rows: Sequence[RunRow]) -> list[tuple[str, _Facts]]:
    """Return lists of facts, with their titles.

    A product's further run has those in which it differs from the run that it adds to.
    """
    facts = {row.run: _facts(row.run) for row in rows}
    followed = followed_runs(list(facts))
    setups = [own for run, own in facts.items() if run not in followed]
    counts = Counter(fact for own in setups for fact in own.items())
    shared = dict(fact for fact, count in counts.items() if count == len(setups) > 1)
    found = [("Common to all setups", shared)] if shared else []
    for row in rows:
        title, known, own = row.label, shared, facts[row.run]
        if other := followed.get(row.run):
            title, known = f"{title} (where it differs from {reference(other)})", facts[other]
        whole = own | dict.fromkeys((name for name in known if name not in own), MISSING)
        found.append((title, {n: text for n, text in whole.items() if text != known.get(n)}))
    return found


def _provenance(stored: Values) -> Values:
    """A build's long texts have a section of their own."""
    whole = SIZE_METRICS if is_whole_image(stored) else ()
    return {
        f"{name} (of the image with every algorithm)" if name in whole else name: value
        for name, value in stored.items()
        if name not in (CONFIGURATION, MODULES)
    }


def _facts(run: Run) -> _Facts:
    info = run.info
    groups = (
        ("", {"started": info.started_utc}),
        ("", info.setup.values()),
        ("negotiated ", info.negotiated),
        ("", info.conditions),
        ("", {"meter": info.meter.name} if info.meter else {}),
        ("meter ", info.meter.settings if info.meter else {}),
        ("", _provenance(info.provenance)),
        ("", {"notes": info.notes} if info.notes else {}),
    )
    return {group + name: str(value) for group, own in groups for name, value in own.items()}

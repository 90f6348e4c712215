"""The answer of a run: the energy and time of one transaction, and the change from baseline."""

from PySide6.QtWidgets import QWidget

from cipherwatt.analysis.comparison import leading_metric
from cipherwatt.analysis.contrast import contrast
from cipherwatt.analysis.metrics import METRICS, percent
from cipherwatt.analysis.readings import at_voltage
from cipherwatt.analysis.results import RunResult
from cipherwatt.analysis.run_columns import USUAL_METRICS
from cipherwatt.gui.widgets import ElidedLabel, Figure, column, row, set_role
from cipherwatt.model.units import MISSING


class _Answer(QWidget):
    """A large figure, above a line on how certain it is."""

    def __init__(self) -> None:
        super().__init__()
        self.figure, self.detail = Figure(""), ElidedLabel("muted")
        set_role(self.figure.value, "readout")
        self.setLayout(column(self.figure, self.detail, spacing=0))

    def tell(self, caption: str, value: str, detail: str) -> None:
        """Replace the three texts."""
        self.figure.caption.setText(caption.upper())
        self.figure.value.setText(value)
        self.detail.setText(detail)


class Headline(QWidget):
    """Has the same figures as the run's row in the table."""

    def __init__(self) -> None:
        super().__init__()
        self.energy, self.time, self.change = answers = _Answer(), _Answer(), _Answer()
        self.setLayout(line := row(*answers))
        for answer, share in zip(answers, (3, 3, 4), strict=True):
            line.setStretchFactor(answer, share)
        self._shown: tuple[RunResult, RunResult | None] | None = None

    def show_result(self, result: RunResult, base: RunResult | None) -> None:
        """Show a run. The comparison is slow, so it is not repeated while the plot moves."""
        if (result, base) == self._shown:
            return
        self._shown = result, base
        for answer, name in zip((self.time, self.energy), USUAL_METRICS, strict=True):
            metric = METRICS[name]
            voltage = at_voltage([result.voltage_v]) if metric.needs_voltage else ""
            caption = f"{metric.title} per transaction{voltage}"
            answer.tell(caption, metric.format(result.headline(name)), _certainty(result, name))
        self.change.tell("Change from baseline", *_change(result, base))


def _certainty(result: RunResult, metric: str) -> str:
    if (found := result.stats.get(metric)) is None:
        return "Not measured"
    if result.estimate:
        bounds = result.range_text(metric)
        return f"Simulated: expect {bounds}" if bounds else "Simulated"
    statistic = f"{'Mean' if found.by_mean else 'Median'} of {found.count}"
    return statistic if found.margin is None else f"{statistic}, ±{percent(found.margin)}"


def _change(result: RunResult, base: RunResult | None) -> tuple[str, str]:
    if base is None:
        return MISSING, "Pin a run to compare with it"
    if base is result:
        return MISSING, "This run is the baseline"
    metric = leading_metric([base, result])
    compared = contrast(base, result, metric)
    found = compared.difference
    if found.interval is None:
        verdict = f"no verdict, {found.doubt}"
    elif found.is_clear:
        verdict = f"{percent(found.interval.low, True)} to {percent(found.interval.high, True)}"
    else:
        verdict = found.brief
    subject = METRICS[metric].title + (" per period" if compared.by_period else "")
    return percent(found.change, True), f"{subject}: {verdict}"

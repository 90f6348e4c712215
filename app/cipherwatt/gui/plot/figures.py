"""The figures below the plot, and the large readout above it."""

from collections.abc import Callable

from PySide6.QtWidgets import QSizePolicy, QStackedLayout

from cipherwatt.analysis.kept_ranges import LONGEST_NAME, stats_between
from cipherwatt.analysis.labels import counted
from cipherwatt.analysis.readings import at_voltage, current_text, mean_voltage_v
from cipherwatt.analysis.results import RunResult
from cipherwatt.gui.plot.headline import Headline
from cipherwatt.gui.plot.scene import Scene
from cipherwatt.gui.widgets import ElidedLabel, Figure, Surface, column, frame, row, set_role
from cipherwatt.model.run import Run
from cipherwatt.model.samples import Flag, RangeStats
from cipherwatt.model.units import MISSING, ampere_hours, charge_text, si

_READOUT_S = 0.5


def _stats(scene: Scene, start_s: float, end_s: float) -> RangeStats:
    return stats_between(scene.run, start_s, end_s) if scene.run else RangeStats()


class Figures(Surface):
    """The figures of the selected range, or else of a transaction, or else of the view."""

    def __init__(self) -> None:
        super().__init__("footer")
        self.charge, self.energy = Figure("Charge"), Figure("Energy")
        first = map(Figure, ("Time", "Mean current", "Peak current"))
        self.figures = [*first, self.charge, self.energy, Figure("Sample rate")]
        self.about = ElidedLabel("muted")
        figures = row(*self.figures, grow=self.figures)
        figures.setStretchFactor(self.charge, 2)
        self.headline, self._of_range = Headline(), frame(column(figures, None))
        # Both take the same height, so that the plot stays in place while a range is dragged.
        self._stack = QStackedLayout()
        self.setLayout(column(self.about, self._stack, margins=(12, 5, 12, 6), spacing=2))
        self._stack.addWidget(self._of_range)
        self._stack.addWidget(self.headline)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)

    def show_scene(
        self,
        scene: Scene,
        result: RunResult | None,
        base: RunResult | None,
        name: Callable[[Run], str],
    ) -> None:
        """Calculate the figures again. `result` is that of the scene's run, once it is known."""
        start_s, end_s = scene.range_s or (scene.start_s, scene.end_s)
        start_s, end_s = max(start_s, 0.0), min(end_s, scene.extent_s)
        stats, meter = _stats(scene, start_s, end_s), scene.run.info.meter if scene.run else None
        texts = (
            si(max(end_s - start_s, 0.0), "s") if scene.run else MISSING,
            current_text(stats.mean_current_a, meter, stats.flags),
            current_text(stats.max_current_a, meter, stats.flags),
            charge_text(stats.charge_c),
            si(stats.energy_j, "J"),
            si(stats.samples / stats.covered_s if stats.covered_s else None, "Hz"),
        )
        for figure, text in zip(self.figures, texts, strict=True):
            figure.value.setText(text)
        self.energy.caption.setText(f"Energy{at_voltage([mean_voltage_v(stats)])}".upper())
        if result and _has_headline(result) and not (scene.range_s or scene.is_live):
            self.headline.show_result(result, base)
            self._stack.setCurrentWidget(self.headline)
            subject, other = counted(result.ok, "transaction"), base.run if base else None
            if result.failed:
                subject += f" ({result.failed} more failed)"
        else:
            self._stack.setCurrentWidget(self._of_range)
            subject, other = "Selected range" if scene.range_s else "Visible range", scene.pinned
            if kept := scene.selected_range:
                subject = f"“{kept.name[:LONGEST_NAME]}”"
        self.about.setText(_caption(scene, stats, subject, other, name))


def _has_headline(result: RunResult) -> bool:
    """The bursts in a monitor recording need not be alike, so their mean is no answer."""
    info = result.run.info
    return bool(result.ok and (info.setup.workload or info.origin == "imported"))


def _caption(
    scene: Scene, stats: RangeStats, subject: str, base: Run | None, name: Callable[[Run], str]
) -> str:
    run = scene.run
    facts = {
        subject: True,
        "simulated": run is not None and run.info.origin == "simulated",
        "replay": scene.is_replayed,
        "samples lost (red marks)": bool(stats.flags & Flag.GAP),
        "meter range exceeded": bool(stats.flags & Flag.CLIPPED),
    }
    parts = [", ".join(text for text, holds in facts.items() if holds)]
    if run:
        parts.append(name(run))
    if run and base and base.id != run.id:
        marks = ["orange"] if scene.pinned else []
        if base.info.origin == "simulated":
            marks.append("simulated")
        title = f"baseline ({', '.join(marks)})" if marks else "baseline"
        parts.append(f"{title}: {name(base)}")
    return "  —  ".join(parts)


class Readout(Surface):
    """A multimeter's display, while the meter is recorded alone."""

    def __init__(self) -> None:
        super().__init__("header")
        now = f"The mean of the last {_READOUT_S} s."
        self.figures = [Figure(name, now) for name in ("Current", "Voltage", "Power")]
        self.figures.append(Figure("Total charge"))
        for figure in self.figures:
            set_role(figure.value, "readout")
        self.setLayout(row(*self.figures, margins=(14, 8, 14, 6)))
        self.hide()

    def show_scene(self, scene: Scene) -> None:
        """Show the newest samples, or hide if nothing is being monitored."""
        run = scene.run
        self.setVisible(
            run is not None and scene.is_live and not (run.info.setup.workload or run.transactions)
        )
        if run is not None and not self.isHidden():
            now = _stats(scene, scene.extent_s - _READOUT_S, scene.extent_s)
            texts = (
                current_text(now.mean_current_a, run.info.meter, now.flags, 4),
                si(mean_voltage_v(now), "V", 4),
                si(now.mean_power_w, "W", 4),
                ampere_hours(_stats(scene, 0, scene.extent_s).charge_c),
            )
            for figure, text in zip(self.figures, texts, strict=True):
                figure.value.setText(text)

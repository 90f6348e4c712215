"""The recommendation: a headline, with its reasons beneath."""

from bisect import bisect_left
from collections.abc import Sequence

from PySide6.QtWidgets import QLabel

from cipherwatt.analysis.advice import (
    LEVELS,
    QUANTUM_SAFE,
    USUAL_BITS,
    Advice,
    Recommendation,
    advise,
)
from cipherwatt.analysis.comparison import planned
from cipherwatt.analysis.footprint import DIGEST
from cipherwatt.analysis.results import RunResult
from cipherwatt.analysis.short_names import shared_text
from cipherwatt.gui.background import Background
from cipherwatt.gui.dialogs.basic import Listing, show
from cipherwatt.gui.dialogs.footprint import show_fit
from cipherwatt.gui.dialogs.results import quantum_safety
from cipherwatt.gui.widgets import ComboBox, Surface, button, column, label, row


class AdvicePanel(Surface):
    """Shows the first recommendation. A button lists the others, and what was left out."""

    def __init__(self, background: Background) -> None:
        super().__init__("header")
        self._background = background
        self._results: Sequence[RunResult] = ()
        self._advice, self._filtered_out = Advice((), ()), 0
        self._target_bits = 0
        self.level = ComboBox("Required security level")
        self.level.fill({bits: f"At least {bits}-bit" for bits in LEVELS}, USUAL_BITS)
        self.quantum = ComboBox("Required quantum safety")
        self.quantum.addItem("Quantum safety not required", "")
        for name, parts in QUANTUM_SAFE.items():
            text = (
                f"Quantum-safe {name.replace('-', ' ')}"
                if len(parts) == 1
                else "Fully quantum-safe"
            )
            self.quantum.addItem(text, name)
        for box in (self.level, self.quantum):
            box.activated.connect(lambda: self.recommend(self._results, self._filtered_out))
        self.headline = label(role="headline", wrap=True, selectable=True)
        self.reasons = label(role="muted", wrap=True, selectable=True)
        self.more = button("", self._show_all)
        self.more.hide()
        self.fit = button("Flash and RAM…", lambda: show_fit(self, self._results))
        self.fit.hide()
        controls = row(self.level, self.quantum, self.more, self.fit, None, spacing=4)
        lines = self.headline, self.reasons, controls
        self.setLayout(column(*lines, margins=(12, 7, 10, 4), spacing=3))

    @property
    def bits(self) -> int:
        """The security level to recommend for."""
        return LEVELS[self.level.currentIndex()]

    @property
    def quantum_safe(self) -> str:
        """Empty, or which of `QUANTUM_SAFE` the recommended setup must be."""
        return str(self.quantum.currentData())

    def require(self, target_bits: int) -> None:
        """Choose the level of a product's target, if that is new. 0 stands for no target."""
        before, self._target_bits = self._target_bits, target_bits
        if target_bits != before:
            place = bisect_left(LEVELS, target_bits or USUAL_BITS)
            self.level.setCurrentIndex(min(place, len(LEVELS) - 1))
            if self.isVisible():
                self.recommend(self._results, self._filtered_out)

    def recommend(self, results: Sequence[RunResult], filtered_out: int) -> None:
        """Recommend one of these runs. The table's filter hides `filtered_out` others."""
        self._results, self._filtered_out = results, filtered_out
        levels = filter(None, (result.run.info.security for result in results))
        self.quantum.setVisible(bool(self.quantum_safe) or any(map(quantum_safety, levels)))
        bits, quantum_safe = self.bits, self.quantum_safe

        def work() -> tuple[Advice, str]:
            return advise(results, bits, quantum_safe), shared_text([own.run for own in results])

        self._background.request(self, work, lambda found: self._show(*found))

    def tell(self, headline: str) -> None:
        """Show this in place of any advice."""
        self._results, self._filtered_out = (), 0
        self._show(Advice((), ()), "")
        self.headline.setText(headline)

    def _show(self, advice: Advice, shared: str) -> None:
        self._advice, results, filtered_out = advice, self._results, self._filtered_out
        if advice.recommendations:
            first = advice.recommendations[0]
            headline, reasons = _headline(first), list(first.reasons)
        else:
            headline = "No run can be recommended." if results else "Record runs to compare them."
            reasons = []
        reasons += advice.notes
        reasons += filter(None, [shared])
        if filtered_out:
            reasons.append(f"The table's filter hides {filtered_out} more.")
        self.fit.setVisible(any(DIGEST in own.run.info.provenance for own in planned(results)))
        self.headline.setText(headline)
        self.reasons.setText(" ".join(reasons))
        counts = {"more": len(advice.recommendations[1:]), "excluded": len(advice.left_out)}
        self.more.setText(", ".join(f"{n} {what}" for what, n in counts.items() if n) + "…")
        self.more.setVisible(any(counts.values()))

    def _show_all(self) -> None:
        rows: list[list[QLabel]] = []
        for recommendation in self._advice.recommendations:
            rows.append([label(_headline(recommendation), "strong")])
            rows += [[label(reason, "muted")] for reason in recommendation.reasons]
        rows += [[label(note, "muted")] for note in self._advice.notes]
        rows += [[label(text, "muted")] for text in self._advice.omissions()]
        show(self, "Recommendation", Listing(rows, 640))


def _headline(advice: Recommendation) -> str:
    return f"For {advice.task}: {advice.headline}" if advice.task else advice.headline

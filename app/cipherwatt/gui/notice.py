"""A line across the window that tells of something, and may offer what to do about it."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame

from cipherwatt.gui.widgets import ToolButton, button, clear, label, row

_LONGEST = 600


class Notice(QFrame):
    """It never blocks the window, and stays until it is dismissed or replaced."""

    def __init__(self) -> None:
        super().__init__()
        self.label = label(wrap=True)
        self.label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._offers = row()
        dismiss = ToolButton("close")
        dismiss.explain("Dismiss")
        dismiss.clicked.connect(self.hide)
        layout = row(self.label, self._offers, dismiss, margins=(14, 6, 8, 6))
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self.setProperty("role", "notice")
        self.hide()

    def tell(
        self, text: str, level: str = "", offers: Mapping[str, Callable[[], object]] | None = None
    ) -> None:
        """Show a text as information, "warning" or "problem". Each offer becomes a button."""
        self.label.setText(text if len(text) <= _LONGEST else text[:_LONGEST] + "…")
        clear(self._offers)
        for name, act in (offers or {}).items():
            offer = button(name, self.hide)
            offer.clicked.connect(lambda checked=False, act=act: act())
            self._offers.addWidget(offer)
        self.setProperty("level", level)
        self.style().unpolish(self)
        self.style().polish(self)
        self.show()

"""What the inspector's tabs have in common."""

from PySide6.QtCore import QTimer
from PySide6.QtGui import QShowEvent

from cipherwatt.gui.commands.part import Shared
from cipherwatt.gui.pages import View
from cipherwatt.gui.plot.view import TraceView


class Tab(View):
    """Follows the run in the plot. It does no work while it is out of view."""

    def __init__(self, shared: Shared, plot: TraceView) -> None:
        super().__init__()
        self.shared, self.document, self.plot = shared, shared.document, plot
        self._due = QTimer(self, singleShot=True, interval=0)
        self._due.timeout.connect(shared.worker.guarded(self.refresh))
        for signal in (self.document.changed, self.document.chosen, self.document.named):
            signal.connect(self.refresh_soon)
        plot.updated.connect(self.refresh_soon)

    def refresh(self) -> None:
        """Show the run and the view of `plot.scene`. This is called often, so it must be quick."""
        raise NotImplementedError

    def refresh_soon(self) -> None:
        """Call `refresh` once for all the changes that have queued up."""
        if self.isVisible():
            self._due.start()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self.refresh_soon()

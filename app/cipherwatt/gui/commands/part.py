"""What the groups of commands share."""

from typing import TYPE_CHECKING

from cipherwatt.model.errors import InputError
from cipherwatt.model.run import Run
from cipherwatt.storage.session import Session

if TYPE_CHECKING:
    from cipherwatt.gui.window import Window


class Part:
    """Some of the window's commands. One that raises a `CipherWattError` has it shown."""

    def __init__(self, window: "Window") -> None:
        self.window = window
        self.document, self.worker = window.document, window.worker
        self.notice, self.memory = window.notice, window.memory

    def _session(self) -> Session:
        if self.document.session is None or not self.document.runs:
            raise InputError("There is no run yet. Press Run, or open a session.")
        return self.document.session

    def _run(self) -> Run:
        self._session()
        if (run := self.document.run(self.document.shown_id)) is None:
            raise InputError("Every run is hidden. Tick View, Hidden runs, and choose one.")
        return run

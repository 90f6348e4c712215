"""What the groups of commands share."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cipherwatt.gui.window import Window


class Part:
    """Some of the window's commands. One that raises a `CipherWattError` has it shown."""

    def __init__(self, window: "Window") -> None:
        self.window = window
        self.document, self.worker = window.document, window.worker
        self.notice, self.memory = window.notice, window.memory

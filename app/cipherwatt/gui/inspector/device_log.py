"""Not built yet."""

from cipherwatt.gui.inspector.tab import Tab


class LogTab(Tab):
    """Not built yet."""

    def refresh(self) -> None:
        pass

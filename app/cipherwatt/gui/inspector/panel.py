"""The inspector: its tabs, and the commands that open them."""

from functools import partial
from typing import TypeVar

from PySide6.QtCore import Signal

from cipherwatt.gui.commands.part import Shared
from cipherwatt.gui.inspector.device_log import LogTab
from cipherwatt.gui.inspector.functions import FunctionsTab
from cipherwatt.gui.inspector.messages import MessagesTab
from cipherwatt.gui.inspector.ranges import RangesTab
from cipherwatt.gui.inspector.tab import Tab
from cipherwatt.gui.pages import Page, Pages
from cipherwatt.gui.plot.view import TraceView
from cipherwatt.gui.widgets import Surface, ToolBar, column, icon_button, set_role

T = TypeVar("T", bound=Tab)
WIDTH, _PAIR_WIDTH = 560, 780


class Inspector(Surface):
    """It is closed until the user asks for a tab. The window makes room for it."""

    changed = Signal()
    """It was opened or closed, or wants another width."""

    def __init__(self, shared: Shared, trace: Page[TraceView]) -> None:
        super().__init__("panel")
        self._trace = trace
        self.is_open = False
        self.pages = pages = Pages()
        self.messages = pages.add("Messages", partial(self._make_messages, shared))
        self.functions = pages.add("Functions", lambda: FunctionsTab(shared, trace.view))
        self.log = pages.add("Device log", lambda: LogTab(shared, trace.view))
        self.ranges = pages.add("Ranges", lambda: RangesTab(shared, trace.view))
        self.show_messages = partial(self.open_tab, self.messages)
        self.show_functions = partial(self.open_tab, self.functions)
        self.show_log = partial(self.open_tab, self.log)
        self.show_ranges = partial(self.open_tab, self.ranges)
        set_role(pages.tabs, "tight")
        closing = icon_button("close", "Close the inspector", self.put_away)
        header = ToolBar(pages.tabs, None, closing, role="header", margins=(4, 0, 8, 0))
        self.setLayout(column(header, pages, spacing=0))
        self.hide()
        pages.tabs.currentChanged.connect(lambda: trace.view.highlight(None))

    @property
    def wanted_width(self) -> int:
        """Two ladders need more room."""
        messages = self.messages.made
        return _PAIR_WIDTH if messages and messages.other.isVisibleTo(messages) else WIDTH

    def open_tab(self, page: Page[T]) -> T:
        """Show a tab beside the plot."""
        tab = page.show()
        self._trace.show()
        self.is_open = True
        self.changed.emit()
        return tab

    def put_away(self) -> None:
        """Close the panel, and remove its highlight from the plot."""
        self.is_open = False
        self._trace.view.highlight(None)
        self.changed.emit()

    def _make_messages(self, shared: Shared) -> MessagesTab:
        tab = MessagesTab(shared, self._trace.view)
        tab.paired.connect(self.changed)
        return tab

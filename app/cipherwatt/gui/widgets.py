"""Small widgets that every view shares. All of them show text as text, never as markup."""

import html
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from PySide6.QtCore import QEvent, QObject, QSize, Qt, QTimer
from PySide6.QtGui import (
    QAction,
    QFontDatabase,
    QKeySequence,
    QPainter,
    QPaintEvent,
    QStandardItemModel,
    QWheelEvent,
)
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QFrame,
    QLabel,
    QLayout,
    QPlainTextEdit,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionComboBox,
    QStylePainter,
    QToolButton,
    QWidget,
)

from cipherwatt.gui import theme
from cipherwatt.model.settings import Setting, Value
from cipherwatt.model.units import MISSING

Margins = int | tuple[int, int, int, int]
Item = QWidget | QLayout | None
FRAME = QSize(8, 40)
"""Room for a window's frame and title bar, whose real size is unknown until it is shown."""
_LONGEST_NOTICE = 600
_BESIDE = Qt.ToolButtonStyle.ToolButtonTextBesideIcon


def set_role(widget: QWidget, role: str, name: str = "role") -> None:
    """Set the property by which the style sheet chooses a widget's look."""
    if (widget.property(name) or "") != role:
        widget.setProperty(name, role)
        widget.style().unpolish(widget)
        widget.style().polish(widget)


def every(interval_ms: int, owner: QObject, slot: Callable[[], object]) -> QTimer:
    """Call `slot` periodically for as long as `owner` exists."""
    timer = QTimer(owner, interval=interval_ms)
    timer.timeout.connect(slot)
    timer.start()
    return timer


def tip(text: str) -> str:
    """Return a tooltip that wraps and shows `text` as it is."""
    return "<qt>{}</qt>".format(html.escape(text).replace("\n", "<br>")) if text else ""


def explain_action(action: QAction, help: str) -> None:
    """Give an action a tooltip that ends with its shortcut."""
    keys = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
    action.setToolTip(tip(f"{help} ({keys})"))


def literal(text: str) -> str:
    """Keep an ampersand in a button or menu from becoming a shortcut."""
    return text.replace("&", "&&")


def label(text: str = "", role: str = "", wrap: bool = False, selectable: bool = False) -> QLabel:
    """Return a plain-text label."""
    made = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    made.setProperty("role", role)
    if selectable:
        made.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return made


def file_viewer(text: str = "") -> QPlainTextEdit:
    """Return a read-only box with a fixed-width font."""
    view = QPlainTextEdit(text, readOnly=True, tabChangesFocus=True)
    view.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
    view.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
    return view


def button(text: str, clicked: Callable[[], object], role: str = "", help: str = "") -> QPushButton:
    """Return a push button that calls `clicked` without arguments."""
    made = QPushButton(literal(text), autoDefault=False)
    made.setToolTip(tip(help))
    made.setProperty("role", role)
    made.clicked.connect(lambda: clicked())
    return made


def _box(
    direction: QBoxLayout.Direction,
    *parts: Item,
    margins: Margins = 0,
    spacing: int = 8,
    grow: Sequence[Item] = (),
) -> QBoxLayout:
    box = QBoxLayout(direction)
    box.setContentsMargins(*((margins,) * 4 if isinstance(margins, int) else margins))
    box.setSpacing(spacing)
    for part in parts:
        if part is None:
            box.addStretch(1)
        elif isinstance(part, QLayout):
            box.addLayout(part, int(part in grow))
        else:
            box.addWidget(part, int(part in grow))
    return box


row = partial(_box, QBoxLayout.Direction.LeftToRight)
"""Lay parts side by side. None, and the parts in `grow`, share the spare room."""
column = partial(_box, QBoxLayout.Direction.TopToBottom)
"""Lay parts one below the other. None, and the parts in `grow`, share the spare room."""


class Surface(QFrame):
    """A frame whose look the style sheet chooses by its role."""

    def __init__(self, role: str) -> None:
        super().__init__()
        self.setProperty("role", role)


def frame(layout: QLayout, role: str = "") -> Surface:
    """Put a layout on a surface."""
    made = Surface(role)
    made.setLayout(layout)
    return made


def scrolled(layout: QLayout) -> QScrollArea:
    """Put a layout where it may be taller than the window."""
    area = QScrollArea(widgetResizable=True)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setWidget(frame(layout))
    return area


def clear(layout: QLayout) -> None:
    """Remove and delete a layout's widgets."""
    while item := layout.takeAt(0):
        if widget := item.widget():
            widget.hide()
            widget.deleteLater()


def simulated_badge() -> QLabel:
    """Return the mark that goes wherever simulated figures are shown."""
    badge = label("SIMULATED", "badge")
    badge.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
    badge.setToolTip(tip("Not measured: computed from an emulated board and a current model."))
    return badge


class ToolButton(QToolButton):
    """A flat button whose glyph follows the theme. It can trigger an action."""

    def __init__(self, glyph: str = "", text: str = "", action: QAction | None = None) -> None:
        super().__init__()
        self._glyph = glyph
        self.setIconSize(QSize(16, 16))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        if action:
            self.setAccessibleName(text or action.iconText())
            if text:  # Qt leaves no gap after a glyph.
                action.setIconText(f" {text}" if glyph else text)
            action.setIconVisibleInMenu(False)
            self.setDefaultAction(action)
        else:
            self.setText(text)
        if text:
            self.setToolButtonStyle(_BESIDE if glyph else Qt.ToolButtonStyle.ToolButtonTextOnly)
        self.set_glyph(glyph)

    def set_glyph(self, glyph: str) -> None:
        """Show another glyph."""
        self._glyph = glyph
        if glyph:
            (self.defaultAction() or self).setIcon(theme.glyph(glyph))

    def explain(self, text: str) -> None:
        """Name a button that has no text, for the mouse and for screen readers."""
        self.setToolTip(tip(text))
        self.setAccessibleName(text)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange:
            self.set_glyph(self._glyph)
        super().changeEvent(event)


def icon_button(glyph: str, name: str, clicked: Callable[[], object]) -> ToolButton:
    """Return a button that has a glyph and no text."""
    made = ToolButton(glyph)
    made.explain(name)
    made.clicked.connect(lambda: clicked())
    return made


class ToolBar(Surface):
    """A row of tools. When it is too narrow, tools that have a glyph hide their text."""

    def __init__(self, *parts: Item, role: str, margins: Margins, spacing: int = 2) -> None:
        super().__init__(role)
        self._row = row(*parts, margins=margins, spacing=spacing)
        self._row.setSizeConstraint(QLayout.SizeConstraint.SetNoConstraint)
        self.setLayout(self._row)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        buttons = [part for part in parts if isinstance(part, ToolButton)]
        self._tools = [tool for tool in buttons if tool.toolButtonStyle() == _BESIDE]
        self._fitted: object = None

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.LayoutRequest):
            self._fit()
        return super().event(event)

    def _fit(self) -> None:
        parts = self.findChildren(QWidget, options=Qt.FindChildOption.FindDirectChildrenOnly)
        shown = [part for part in parts if not part.isHidden() and part not in self._tools]
        others = [part.sizeHint().width() for part in shown]
        if (now := (self.width(), others)) != self._fitted:
            self._fitted = now
            for tool in self._tools:
                tool.setToolButtonStyle(_BESIDE)
            for tool in reversed(self._tools):
                if self._row.sizeHint().width() > self.width():
                    tool.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonIconOnly)


class ElidedLabel(QLabel):
    """One line that is elided when space is short. The tooltip has the whole text."""

    def __init__(self, role: str = "") -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setProperty("role", role)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def setText(self, text: str) -> None:
        if text != self.text():
            super().setText(text)
            self.setToolTip(tip(text))

    def paintEvent(self, event: QPaintEvent) -> None:
        box = self.contentsRect()
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, box.width())
        with QPainter(self) as painter:
            painter.drawText(box, int(self.alignment()), text)


class FittedLabel(ElidedLabel):
    """A number, which must not be cut off, so its font shrinks to fit."""

    def paintEvent(self, event: QPaintEvent) -> None:
        box, font = self.contentsRect(), self.font()
        share = box.width() / (self.fontMetrics().horizontalAdvance(self.text()) + 4)
        font.setPixelSize(max(int(self.fontInfo().pixelSize() * min(share, 1)), 6))
        with QPainter(self) as painter:
            painter.setFont(font)
            painter.drawText(box, int(self.alignment()), self.text())


class ComboBox(QComboBox):
    """A list with roomy rows. A choice that is too long for it ends in an ellipsis."""

    def __init__(self, name: str) -> None:
        super().__init__(maxVisibleItems=22)
        self.setAccessibleName(name)
        self.setItemDelegate(QStyledItemDelegate(self))  # Qt's own ignores the style sheet.

    def fill(self, titles: Mapping[Any, str], chosen: object) -> None:
        """List the title of each value, and show the chosen one if it is among them."""
        self.clear()
        for value, title in titles.items():
            self.addItem(title, value)
        self.setCurrentIndex(self.findData(chosen))
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + 30)

    def offer(self, titles: Mapping[Any, str], usual: object) -> None:
        """Update the list. Keep what the user chose, if it is still there."""
        listed = [(self.itemData(index), self.itemText(index)) for index in range(self.count())]
        if list(titles.items()) != listed:
            is_kept = self.count() > 1 and self.currentData() in titles
            self.fill(titles, self.currentData() if is_kept else usual)
            self.setCurrentIndex(max(self.currentIndex(), 0))

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Scrolling past a list must not change its value."""
        event.ignore()

    def paintEvent(self, event: QPaintEvent) -> None:
        option, whole = QStyleOptionComboBox(), QStyle.ComplexControl.CC_ComboBox
        self.initStyleOption(option)
        field = QStyle.SubControl.SC_ComboBoxEditField
        width = self.style().subControlRect(whole, option, field, self).width()
        option.currentText = self.fontMetrics().elidedText(
            self.currentText() or self.placeholderText(), Qt.TextElideMode.ElideRight, width
        )
        painter = QStylePainter(self)
        with painter:
            painter.drawComplexControl(whole, option)
            painter.drawControl(QStyle.ControlElement.CE_ComboBoxLabel, option)


def fill_choices(box: QComboBox, setting: Setting, value: Value) -> None:
    """List a setting's choices, with those that cannot be used greyed out, and show one."""
    box.clear()
    model = box.model()
    assert isinstance(model, QStandardItemModel)
    for index, choice in enumerate(setting.choices):
        box.addItem(text := choice.label or str(choice.value), choice.value)
        model.item(index).setEnabled(not choice.unavailable)
        model.item(index).setToolTip(tip(choice.unavailable or choice.help))
        if choice.value == value:
            box.setCurrentIndex(index)
            box.setToolTip(tip("\n".join(filter(None, (text, setting.help, choice.help)))))
    box.view().setMinimumWidth(box.view().sizeHintForColumn(0) + 30)


class Figure(QWidget):
    """A number under its caption."""

    def __init__(self, caption: str, help: str = "") -> None:
        super().__init__()
        self.caption = label(caption.upper(), "section")
        self.value = FittedLabel("figure")
        self.value.setText(MISSING)
        self.setToolTip(tip(help))
        self.setLayout(column(self.caption, self.value, spacing=0))


class Notice(Surface):
    """A message bar with optional buttons. It never blocks, and stays until closed or replaced."""

    def __init__(self) -> None:
        super().__init__("notice")
        self.label, self._offers = label(wrap=True, selectable=True), row()
        parts = self.label, self._offers, icon_button("close", "Dismiss", self.hide)
        self.setLayout(row(*parts, margins=(14, 6, 8, 6), grow=[self.label]))
        self.hide()

    def tell(
        self, text: str, level: str = "", offers: Mapping[str, Callable[[], object]] | None = None
    ) -> None:
        """Show a text as information, "warning" or "problem". Each offer becomes a button."""
        self.label.setText(text if len(text) <= _LONGEST_NOTICE else text[:_LONGEST_NOTICE] + "…")
        clear(self._offers)
        for name, act in (offers or {}).items():
            offer = button(name, self.hide)
            offer.clicked.connect(lambda checked=False, act=act: act())
            self._offers.addWidget(offer)
        set_role(self, level, "level")
        self.show()

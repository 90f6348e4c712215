"""The Product page: the answer, beside the form that it follows."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QResizeEvent, QShowEvent
from PySide6.QtWidgets import QBoxLayout, QMenu, QWidget

from cipherwatt.analysis.battery.day import mark
from cipherwatt.analysis.labels import listed
from cipherwatt.analysis.product.answer import Answer, answer_for, why_unanswered
from cipherwatt.analysis.product.description import Product
from cipherwatt.analysis.product.summary import Summary, summary_of
from cipherwatt.analysis.results import RunResult
from cipherwatt.bench.plans.plan import Plan, bundled_plans, load_plan
from cipherwatt.gui.document import Document
from cipherwatt.gui.pages import ANALYSING, View
from cipherwatt.gui.product.draft import Draft
from cipherwatt.gui.product.forms import ProductForm
from cipherwatt.gui.product.summary_parts import summary_parts, text
from cipherwatt.gui.widgets import (
    ToolBar,
    ToolButton,
    button,
    clear,
    column,
    frame,
    label,
    literal,
    row,
    scrolled,
)
from cipherwatt.gui.worker import Worker
from cipherwatt.model.errors import InputError
from cipherwatt.model.run import Run

_ANSWER_WIDTH, _SIDE_WIDTH, _REDRAW_MS = 580, 300, 100
_QUESTION = "Will my product meet its targets?"
_STEPS = (
    "1. On the left, choose the board, the workload and the server. For a battery, also set "
    "Link to Wi-Fi, and then Sleep and Period.\n"
    "2. Enter your targets and your battery on this page.\n"
    "3. Press Run the product. A virtual board needs no hardware."
)
_RUNNING = (
    "The setups run first, then the events, then each change that could help. "
    "The status bar shows the progress."
)


@cache
def starting_points() -> list[Plan]:
    """Return the bundled plans that describe a product."""
    return [plan for plan in map(load_plan, bundled_plans().values()) if plan.product]


def _answered(
    results: Sequence[RunResult], product: Product
) -> tuple[Answer, Summary] | InputError:
    answer = answer_for(results, product)
    return (answer, summary_of(answer)) if answer else why_unanswered(results, product)


class ProductView(View):
    """`answer` is None while the page shows what to do instead."""

    start_chosen = Signal(object)
    """The plan of a starting point."""

    def __init__(
        self, draft: Draft, document: Document, worker: Worker, *tools: ToolButton
    ) -> None:
        super().__init__()
        self._draft, self._document, self._worker = draft, document, worker
        self.answer: Answer | None = None
        self.form = ProductForm(draft, worker)
        self.needs_run, self.kept = label(role="warning", wrap=True), label("", "muted", wrap=True)
        self.use_panel = button("Use the setup panel instead", draft.use_panel)
        self._body = column(spacing=12)
        self.body = scrolled(column(self._body, None, margins=(16, 10, 16, 12), spacing=0))
        self.body.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAsNeeded)
        start = ToolButton("down", " Start from")
        start.setMenu(menu := QMenu(start))
        start.setPopupMode(ToolButton.ToolButtonPopupMode.InstantPopup)
        menu.aboutToShow.connect(partial(self._offer_starts, menu))
        bar = ToolBar(start, *tools, None, role="header", margins=(8, 2, 8, 2))
        self._footer = frame(column(self.kept, self.use_panel, margins=12), "footer")
        fields = scrolled(column(self.form, None, margins=(12, 4, 12, 8)))
        self._side = frame(column(fields, self._footer, spacing=0), "panel")
        self.needs_run.setContentsMargins(16, 8, 16, 8)
        self.needs_run.hide()
        main = column(bar, self.needs_run, self.body, spacing=0, grow=[self.body])
        self._halves = row(main, self._side, spacing=0, grow=[main])
        self._halves.setSizeConstraint(QBoxLayout.SizeConstraint.SetNoConstraint)
        self.setLayout(self._halves)
        self._due = QTimer(self, singleShot=True, interval=_REDRAW_MS)
        for signal in (self._due.timeout, draft.changed, worker.busy_changed):
            signal.connect(self.redraw)
        for signal in (document.changed, draft.panel.setup_form.changed):
            signal.connect(self._redraw_soon)
        document.closed.connect(lambda: self._show(None, ()))

    @property
    def shown_runs(self) -> list[Run]:
        return [self.answer.best.result.run] if self.answer else []

    def finish_entry(self) -> None:
        """Take what is still being typed, or raise the reason why it is refused."""
        for form in self.form.forms:
            form.finish_entry()
            if form.error:
                raise form.error

    def redraw(self) -> None:
        """Answer again, if the page is visible."""
        if not self.isVisible():
            return
        draft, document = self._draft, self._document
        draft.follow()
        draft.find_lacking(self, self._show_lacking)
        if parts := list(self._before_answer()):
            document.background.forget(self)
            self._show(None, parts)
        else:
            results = [r for r in document.visible_results if mark(r).startswith(draft.sweep_id)]
            work = partial(_answered, results, draft.product)
            document.background.request(self, work, self._take)

    def _take(self, found: tuple[Answer, Summary] | InputError) -> None:
        if isinstance(found, InputError):
            self._show(None, [text(found.cause, "title"), text(found.fix)])
        else:
            self._show(found[0], summary_parts(found[1]))

    def _show(self, answer: Answer | None, parts: Iterable[QWidget]) -> None:
        self.answer = answer
        clear(self._body)
        for part in parts:
            self._body.addWidget(part)
        self.kept.setText(self._kept())
        self._footer.setVisible(bool(self.kept.text()))
        self.drawn.emit()

    def _before_answer(self) -> Iterator[QWidget]:
        draft, document = self._draft, self._document
        if not draft.sweep_id:
            yield from self._welcome()
        elif self._worker.busy and not draft.is_finished:
            yield from (text("Running the product…", "title"), text(_RUNNING))
        elif not (document.is_settled or self._worker.busy):
            yield text(ANALYSING, "title")

    def _welcome(self) -> Iterator[QWidget]:
        plan = self._draft.base
        if self._draft.problem:
            yield text(self._draft.problem, "problem")
        if plan.settings or plan.setups:
            yield from (text(plan.title or _QUESTION, "title"), text(plan.description, "muted"))
            yield from (text(_STEPS), text("Or start from another product:", "muted"))
        else:
            yield from (text(_QUESTION, "title"), text("Start from the product most like yours:"))
        for point in starting_points():
            if point.name != plan.name:
                start = button("Start from this", partial(self.start_chosen.emit, point))
                start.setAccessibleName(point.title)
                about = column(text(point.title, "strong"), text(point.description), spacing=2)
                yield frame(row(about, start, margins=12, spacing=16, grow=[about]), "card")
        if not (plan.settings or plan.setups):
            yield text(f"Or describe your own:\n{_STEPS}")

    def _show_lacking(self, words: str) -> None:
        self.needs_run.setText(words)
        self.needs_run.setVisible(bool(words) and not self._worker.busy)

    def _kept(self) -> str:
        plan = self._draft.base
        if not self._draft.uses_panel:
            return "The setup panel cannot show this plan's setups. They are used unchanged."
        tables = {"[[setups]]": plan.setups, "[[override]]": plan.overrides}
        if names := [name for name, own in tables.items() if own]:
            return f"The plan's {listed(names)} tables apply on top of the setup panel."
        return ""

    def _offer_starts(self, menu: QMenu) -> None:
        menu.clear()
        for plan in starting_points():
            menu.addAction(literal(plan.title), partial(self.start_chosen.emit, plan))

    def _redraw_soon(self) -> None:
        if not self._due.isActive():
            self._due.start()

    def showEvent(self, event: QShowEvent) -> None:
        self.redraw()

    def resizeEvent(self, event: QResizeEvent) -> None:
        """On a small screen the form goes below the answer."""
        is_narrow, directions = self.width() < _ANSWER_WIDTH + _SIDE_WIDTH, QBoxLayout.Direction
        self._halves.setDirection(directions.TopToBottom if is_narrow else directions.LeftToRight)
        self._side.setFixedWidth(self.width() if is_narrow else _SIDE_WIDTH)
        self._side.setMaximumHeight(self.height() // 2 if is_narrow else self.height())

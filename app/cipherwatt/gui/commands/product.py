"""The Product menu: run a product, open and save its plan, and save its answer."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from cipherwatt.bench.plans.plan import Plan, load_plan
from cipherwatt.bench.plans.plan_text import plan_text
from cipherwatt.files.access import real_path, replacing
from cipherwatt.gui.commands.bench import BenchCommands
from cipherwatt.gui.commands.part import Part, Shared
from cipherwatt.gui.dialogs.basic import ask, ask_file
from cipherwatt.gui.pages import Page
from cipherwatt.gui.product.draft import Draft
from cipherwatt.gui.product.view import ProductView
from cipherwatt.model.errors import InputError
from cipherwatt.model.job import Job

_PLANS = "Plans (*.toml);;All files (*)"


class ProductCommands(Part):
    """While the page is in view, the setup panel's Run also runs the product."""

    def __init__(
        self, shared: Shared, draft: Draft, bench: BenchCommands, page: Page[ProductView]
    ) -> None:
        super().__init__(shared)
        self.page, self._draft, self._bench = page, draft, bench

    def run(self) -> None:
        """Run the setups, the events and the changes that could help."""
        self._finish_entry()
        self._draft.panel.remember()
        self._bench.sweep(self._draft.plan_to_run())

    def run_in_view(self) -> None:
        """Run the product if its page is in view, and else the setup panel's setup."""
        if self._draft.panel.runs_product:
            self.run()
        else:
            self._bench.run()

    def run_or_stop(self) -> None:
        """Do what the big button says."""
        if self.worker.busy:
            self._bench.stop()
        else:
            self.run_in_view()

    def open_plan(self) -> None:
        """Ask for a plan, and show it."""
        ask_file(self.owner, "Open a plan", _PLANS, self.worker.guarded(self.open))

    def open(self, path: Path) -> None:
        """Show the plan in a file."""
        self.take(load_plan(path))

    def take(self, plan: Plan) -> None:
        """Show a plan, after a question if that would discard edits."""

        def show() -> None:
            self._draft.open(plan)
            self.notice.hide()
            self.page.show()

        self.settle_edits(show)

    def settle_edits(self, then: Callable[[], object]) -> None:
        """Call `then`, once any changes to the product are saved or discarded."""
        guarded = self.worker.guarded

        def discard() -> None:
            self._draft.discard()
            then()

        if self._draft.has_unsaved_edits:
            question = "Your changes to the product have not been saved. Save them as a plan?"
            save = guarded(partial(self.save_plan, then))
            ask(self.owner, question, {"Discard": guarded(discard), "Save plan…": save})
        else:
            then()

    def copy_command(self) -> None:
        """Copy what Run would do: the product's plan on its page, and else the panel's setup."""
        if self._draft.panel.runs_product:
            self._finish_entry()
            self._bench.copy_plan(self._draft.plan())
        else:
            self._bench.copy_command()

    def save_plan(self, then: Callable[[], object] = lambda: None) -> None:
        """Write the product and its setups as a plan."""
        self._finish_entry()
        plan = self._draft.plan()
        plan.expand(self.catalog)  # A plan that cannot run could not be opened again.

        def write(path: Path) -> None:
            with replacing(real_path(path), overwrite=True) as file:
                file.write_text(plan_text(plan), "utf-8")
            self._draft.mark_saved()
            self.notice.tell(f"Saved {path}.")
            then()

        name = f"{plan.name or 'product'}.toml"
        ask_file(self.owner, "Save the plan", _PLANS, self.worker.guarded(write), name)

    def save_answer(self) -> None:
        """Write the answer as one page."""
        self._finish_entry()
        if not (self._draft.sweep_id and self.document.is_settled):
            raise InputError("There is no answer yet.", "Press Run the product.", code="no-result")
        session, results = self._session(), self.document.visible_results
        product, sweep_id = self._draft.reported, self._draft.sweep_id

        def write(path: Path, job: Job) -> str:
            from cipherwatt.report.page import Report  # matplotlib is slow to load.

            report = Report(results, product=product, sweep_id=sweep_id)
            return report.write_answer(path, [session], True)

        def begin(path: Path) -> None:
            def tell(warning: str) -> None:
                self.notice.tell(f"Saved {path}. {warning}".strip())

            self.worker.start("Writing", partial(write, path), tell)

        def choose() -> None:
            kinds = "PDF (*.pdf);;HTML (*.html)"
            ask_file(self.owner, "Save the answer", kinds, begin, "answer.pdf")

        def check(lacking: str) -> None:
            if lacking:
                ask(self.owner, lacking, {"Save it as it is": choose}, cautious=True)
            else:
                choose()

        self._draft.find_lacking(self, check)

    def _finish_entry(self) -> None:
        self.page.show().finish_entry()
        self._draft.panel.finish_entry()
        if self._draft.uses_panel:
            self._draft.panel.setup()  # This raises the reason why an entry was refused.

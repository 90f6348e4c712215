"""The commands that record: run, sweep and monitor."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QApplication

from cipherwatt.bench.arguments import command_for
from cipherwatt.bench.plans.isolation import Isolation, isolation
from cipherwatt.bench.plans.plan import Plan
from cipherwatt.bench.plans.plan_text import plan_text
from cipherwatt.bench.plans.sweep import Sweep, stored_plan
from cipherwatt.bench.running.bench import Bench, Rig
from cipherwatt.bench.running.runner import monitor, record_run
from cipherwatt.gui.commands.part import Part, Shared
from cipherwatt.gui.dialogs.plan import choose_plan
from cipherwatt.gui.setup_panel import SetupPanel
from cipherwatt.model.device_log import LogUse
from cipherwatt.model.errors import InputError
from cipherwatt.model.job import Job
from cipherwatt.model.run import Run
from cipherwatt.model.setup import Setup

_STORE_LOG = (
    "Store the device's serial log in the session?\n\n"
    "A log can contain passwords, keys or personal data, and anyone who gets the session file can "
    "read it. CipherWatt masks only the secrets that it knows.\n\n"
    "With No, the log is still shown, but is not written to any file. Your answer applies until "
    "you quit. You can change it in View > Device log."
)


class BenchCommands(Part):
    """The bench stays open from one job to the next, and only the worker's thread uses it."""

    swept = Signal(list)
    """The setups of a sweep that has succeeded."""
    product_swept = Signal()
    """In place of `swept`, if the plan has a product."""
    stopped = Signal()

    def __init__(self, shared: Shared, panel: SetupPanel) -> None:
        super().__init__(shared)
        self.panel, self.bench = panel, Bench(self.catalog)

    def start(
        self,
        text: str,
        work: Callable[[Job], Any],
        done: Callable[[Any], object] = lambda result: None,
        rig: Rig | None = None,
    ) -> None:
        """Do a job on the bench as the panel describes it."""
        chosen = rig or self.panel.rig()

        def on_bench(job: Job) -> Any:
            self.bench.use(chosen)
            return work(job)

        if not self.worker.busy:
            self.notice.hide()
        self.worker.start(text, on_bench, done)

    def _start_recording(
        self,
        work: Callable[[Job], Any],
        done: Callable[[Any], object] = lambda result: None,
        rig: Rig | None = None,
    ) -> None:
        def with_log(job: Job) -> Any:
            return work(replace(job, log_use=partial(self._log_use, job)))

        self.start("Starting", with_log, done, rig)

    def _log_use(self, job: Job) -> LogUse:
        if self.worker.stores_log is None:
            self.worker.stores_log = job.confirm(_STORE_LOG)
        return "store" if self.worker.stores_log else "show"

    def stop(self) -> None:
        """End the job, or a replay."""
        self.worker.stop()
        self.stopped.emit()

    def run(self) -> None:
        """Record the panel's setup, or its sweep."""
        self.panel.finish_entry()
        setup, amount = self.panel.setup(), self.panel.amount_form.values
        self.panel.remember()
        if self.panel.is_sweep:
            self.sweep(self.panel.plan())
        else:
            options = {"warmup": int(amount["warmup"]), "gap_s": float(amount["gap_s"])}
            self.record([setup], self.panel.count, self._offer_isolation, None, **options)

    def _offer_isolation(self, ids: list[int]) -> None:
        """If one change of setting forced another, offer a run that separates their effects."""
        self.document.poll()
        if (run := self.document.run(ids[0])) is None:
            return
        earlier = [other for other in self.document.runs if other.id < run.id]
        pinned = [other for other in earlier if other.id == self.document.pinned_id]
        recorded = [other.info.setup for other in self.document.runs]
        for before in pinned or (*earlier[-1:], *earlier[:1]):
            if found := isolation(self.catalog, before.info.setup, run.info.setup, recorded):
                change = found.change
                offer = f"Run with {change.table.text(change.name, change.before)}"
                after = run if run.info.setup == found.after else before
                act = self.worker.guarded(partial(self._isolate, found, after))
                self.notice.tell(str(found), "warning", {offer: act})
                return

    def _isolate(self, found: Isolation, after: Run) -> None:
        def tell(ids: list[int]) -> None:
            self.document.poll()
            if control := self.document.run(ids[0]):
                self.notice.tell(found.outcome(*map(self.catalog.analyse, (control, after))))

        amount = self.panel.amount_form.values
        self.record([found.setup], self.panel.count, tell, gap_s=float(amount["gap_s"]))

    def record(
        self,
        setups: list[Setup],
        count: int,
        done: Callable[[list[int]], object] = lambda ids: None,
        rig: Rig | None = None,
        **options: Any,
    ) -> None:
        """Record setups one after the other."""
        writer = self.document.writer()

        def work(job: Job) -> list[int]:
            return [
                record_run(self.bench, setup, writer, job, count, **options) for setup in setups
            ]

        self._start_recording(work, done, rig)

    def sweep(self, plan: Plan, sweep_id: str = "") -> None:
        """Run a plan."""
        setups = list(plan.expand(self.catalog).setups)
        boards = {str(setup.board) for setup in setups}
        writer = self.document.writer()
        rig = self.panel.rig()
        if boards != {self.panel.board}:
            # The panel's ports belong to its own board. A simulated meter needs no port.
            brought = all(map(self.panel.brings_meter, {*boards, self.panel.board}))
            rig = Rig({}, rig.meter, rig.meter_settings) if brought else Rig()

        def work(job: Job) -> None:
            Sweep(self.bench, plan, writer, sweep_id).run(job)

        def done(_: None) -> None:
            if plan.product:
                self.product_swept.emit()
            else:
                self.swept.emit(setups)

        self._start_recording(work, done, rig)

    def choose_plan(self) -> None:
        """Ask for a plan, and run it."""
        choose_plan(self.owner, self.catalog, self.panel.board, self.sweep)

    def resume(self) -> None:
        """Continue the session's unfinished sweep."""
        if not self.document.session or not (found := stored_plan(self.document.session)):
            raise InputError("This session has no unfinished sweep.", "Start a new sweep.")
        self.sweep(found[1], found[0])

    def monitor(self) -> None:
        """Record the meter alone, until Stop."""
        writer, board = self.document.writer(), self.panel.board
        self._start_recording(lambda job: monitor(self.bench, writer, job, board))

    def copy_command(self) -> None:
        """Put on the clipboard the command for the panel's setup, or the plan for its sweep."""
        setup, amount = self.panel.setup(), self.panel.amount_form.values
        if self.panel.is_sweep:
            self.copy_plan(self.panel.plan())
            return
        command = command_for(self.catalog, setup, self.panel.rig(), self.panel.count, amount)
        QApplication.clipboard().setText(command)
        self.notice.tell(f"Copied: {command}")

    def copy_plan(self, plan: Plan) -> None:
        """Put a plan on the clipboard."""
        QApplication.clipboard().setText(plan_text(plan))
        self.notice.tell(
            "Copied this sweep as a plan. Save it as plan.toml, and run "
            "cipherwatt sweep plan.toml with the flags for your ports and meter."
        )

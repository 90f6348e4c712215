"""Runs a plan: its setups interleaved in a seeded order, on as many boards as there can be."""

import hashlib
import json
import math
import os
import random
import secrets
import threading
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import TYPE_CHECKING

from cipherwatt.analysis.labels import setup_label
from cipherwatt.analysis.results import analyse
from cipherwatt.analysis.stability import is_settled, more_needed
from cipherwatt.bench.plans.follow_ups import FollowUp, FollowUps
from cipherwatt.bench.plans.pacing import USUAL_CHANGES, Pace
from cipherwatt.bench.plans.plan import Plan
from cipherwatt.bench.running.bench import Bench
from cipherwatt.bench.running.recorder import Recorder
from cipherwatt.bench.running.runner import BenchChanged, Runner, SetupFailed, awake
from cipherwatt.model.errors import CipherWattError, DeviceError, InputError, Stopped
from cipherwatt.model.job import Job
from cipherwatt.model.run import CHANGE
from cipherwatt.model.settings import Values
from cipherwatt.model.setup import Setup
from cipherwatt.model.units import duration

if TYPE_CHECKING:
    from cipherwatt.storage.session import Session
    from cipherwatt.storage.writer import SessionWriter

_MOST_BOARDS = 16
_MOST_FAULTS = 3
"""This many hardware faults in a row end a sweep, since they do not come from one setup."""


@dataclass
class _Item:
    """One setup's progress."""

    index: int
    runner: Runner
    takes: int = 0
    busy: bool = False
    done: bool = False
    transaction_s: float | None = None
    pace: Pace | None = None


def stored_plan(session: "Session") -> tuple[str, Plan] | None:
    """Return the id and the plan of the latest of a session's sweeps that has yet to finish."""
    for stored in reversed(session.sweeps):
        if not stored.get("finished") and isinstance(stored.get("plan"), dict):
            return str(stored.get("id")), Plan.from_stored(stored["plan"])
    return None


def _digest(setup: Setup, roles: Values | None = None) -> str:
    """Name a setup for resuming. Its place in the plan may differ on another computer."""
    text = json.dumps({**setup.stated_values(), **(roles or {})}, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


class Sweep:
    """A plan in a session. Given the id of an earlier sweep there, it resumes that."""

    def __init__(
        self, bench: Bench, plan: Plan, writer: "SessionWriter", sweep_id: str = ""
    ) -> None:
        self.plan = plan if plan.seed is not None else replace(plan, seed=secrets.randbits(32))
        self._id = sweep_id or secrets.token_hex(4)
        earlier = {run.info.provenance.get("sweep"): run for run in writer.runs}
        for name, old in list(earlier.items()):
            if str(name).startswith(f"{self._id}/"):  # An older release had fewer settings.
                stored = old.info.setup.values()
                values = bench.catalog.completed(stored)
                added = {name: [values[name]] for name in values.keys() - stored.keys()}
                self.plan = replace(self.plan, settings={**added, **self.plan.settings})
                earlier.setdefault(f"{self._id}/{_digest(bench.catalog.today(stored))}", old)
        self.expansion = self.plan.expand(bench.catalog)
        for setup in self.expansion.setups:
            setup.revealed()  # A secret that was not given again must not fail the stored runs.
        self._bench, self._writer = bench, writer
        self._can_resume = False
        self._lock = threading.Lock()
        self._workers = 1
        self._faults = 0
        self._earlier = earlier
        self._items: list[_Item] = []
        study = {"study": plan.study} if plan.study else {}
        chosen = {
            self._add(setup, "", study): self.expansion.chosen[setup]
            for setup in self.expansion.setups
        }
        self._follow_ups = FollowUps(bench.catalog, plan.product, chosen)
        if plan.product:
            self._add_all(self._follow_ups.first())

    def _add(self, setup: Setup, name: str, roles: Values) -> str:
        """Add a setup, with its run if it has one from before. Return the mark of its run."""
        mark = f"{self._id}/{_digest(setup, roles if name else {})}"
        if name and any(item.runner.provenance["sweep"] == mark for item in self._items):
            return mark
        runner = Runner(setup, self._writer, name, {"sweep": mark, **roles}, self.plan.gap_s)
        item = _Item(len(self._items), runner)
        if run := self._earlier.get(mark):
            runner.recorder = Recorder(self._writer, run.id)
            item.takes, item.done = len(run.info.takes), run.info.status == "complete"
        self._items.append(item)
        return mark

    def _add_all(self, follow_ups: Iterable[FollowUp]) -> None:
        for found in follow_ups:
            self._add(found.setup, found.name, found.roles)

    def _run_stages(self, job: Job) -> None:
        """Run the plan. For a product, each further stage follows from the results so far."""
        self._run_waiting(job)
        ups = self._follow_ups
        # Whether a change helps may depend on its events, so they precede the run of all together.
        stages = (ups.changes, ups.changed_events, ups.together, ups.changed_events)
        for stage in stages if self.plan.product else ():
            runs = map(self._writer.run, self.run_ids)
            self._add_all(stage(list(map(self._bench.catalog.analyse, runs))))
            self._run_waiting(job)

    def _run_waiting(self, job: Job) -> None:
        for image, items in self._by_image().items():
            self._run_image(image, items, job)

    @property
    def flashes(self) -> int:
        """How often a board was flashed."""
        return sum(item.runner.flashes for item in self._items)

    @property
    def run_ids(self) -> list[int]:
        """Its runs so far, in the plan's order."""
        return [item.runner.recorder.id for item in self._items if item.runner.recorder]

    def run(self, job: Job) -> None:
        """Run to the end. A setup that fails is stored as failed, and the rest continue."""
        job = replace(job, confirm=cache(job.confirm))
        self._store(finished=False)
        self._bench.simulate_supply(self.plan.supply_v)
        try:
            with awake():
                self._run_stages(job)
        finally:
            self._bench.simulate_supply(None)
            for recorder in (item.runner.recorder for item in self._items):
                if recorder and recorder.run.info.status == "recording":
                    with suppress(CipherWattError):
                        recorder.update(status="stopped")
        self._store(finished=not self._can_resume)

    def _store(self, finished: bool) -> None:
        about = {
            "id": self._id,
            "plan": self.plan.stored(),
            "dropped": list(map(asdict, self.expansion.dropped)),
            "changes": list(self.expansion.changes),
            "finished": finished,
        }
        self._writer.store_sweep(about)

    def _by_image(self) -> dict[Setup, list[_Item]]:
        """Group the setups under a minimal setup for the same board and firmware image."""
        groups: dict[tuple[object, ...], tuple[Setup, list[_Item]]] = {}
        for item in self._items:
            setup = item.runner.setup
            options = {
                setting.name: choice.value
                for setting in self._bench.catalog.form(setup.values()).settings
                for choice in setting.choices
                if choice.own_image and choice.value == setup.options.get(setting.name)
            }
            bare = replace(setup, options=options)
            groups.setdefault((setup.board, *options.items()), (bare, []))[1].append(item)
        return dict(groups.values())

    def _run_image(self, bare: Setup, items: list[_Item], job: Job) -> None:
        waiting = [item for item in items if not item.done]
        if not waiting:
            return
        if bare.options.get("sdk") == "minimal":  # Such an image needs a whole setup to be built.
            bare = waiting[0].runner.setup
        # What goes wrong here, such as a refusal to flash, would go wrong for every setup.
        waiting[0].runner.flashes += self._bench.make_ready(bare, job).flashed
        most = _MOST_BOARDS if self._bench.can_copy else 1
        self._workers = min(os.cpu_count() or 1, len(waiting), most)
        inner = replace(job, stopping=threading.Event())

        def work(on_copy: bool) -> None:
            try:
                if bench := self._bench.copy(inner) if on_copy else self._bench:
                    self._work(bench, items, inner)
            except BaseException:
                inner.stop()
                raise

        with ThreadPoolExecutor(self._workers, "sweep") as pool:
            futures = [pool.submit(work, number > 0) for number in range(self._workers)]
            try:
                while not all(future.done() for future in futures):
                    job.sleep(0.05)
            finally:
                inner.stop()
        errors = [error for future in futures if (error := future.exception())]
        if errors:
            raise next((error for error in errors if not isinstance(error, Stopped)), errors[0])

    def _work(self, bench: Bench, items: list[_Item], job: Job) -> None:
        try:
            while item := self._next(items):
                self._take(bench, item, job)
                item.busy = False
        finally:
            bench.fast_forward(False)
            if bench is not self._bench:
                bench.close()

    def _next(self, items: list[_Item]) -> _Item | None:
        def place(item: _Item) -> tuple[int, float]:
            return item.takes, random.Random(f"{self.plan.seed}/{item.takes}/{item.index}").random()

        with self._lock:
            idle = (item for item in items if not item.busy and not item.done)
            if item := min(idle, key=place, default=None):
                item.busy = True
            return item

    def _take(self, bench: Bench, item: _Item, job: Job) -> None:
        runner, label = item.runner, setup_label(item.runner.setup)
        quiet = replace(job, progress=lambda text, fraction: self._report(f"{label}: {text}", job))
        try:
            if count := self._wanted(item):
                bench.board(str(runner.setup.board), job)
                bench.fast_forward(True)
                pace, start_s = self._pace(item), time.monotonic()
                runner.take(bench, quiet, count, pace.warmup, stop_early=pace.stops_early)
                item.takes, self._faults = item.takes + 1, 0
                count = pace.expected if pace.stops_early else count
                item.transaction_s = (time.monotonic() - start_s) / count
            if not self._wanted(item) and runner.recorder:
                item.done = True
                runner.finish()
        except (InputError, DeviceError, SetupFailed) as error:
            if isinstance(error, DeviceError):
                self._faults += 1
            if self._faults >= _MOST_FAULTS:
                raise
            item.done = True
            self._can_resume |= isinstance(error, BenchChanged)
            runner.fail(bench, error)
            job.warn(f"{label} failed. {error}")

    def _pace(self, item: _Item) -> Pace:
        item.pace = item.pace or Pace.of(self.plan, item.runner.setup, self._bench.catalog)
        return item.pace

    def _wanted(self, item: _Item) -> int:
        """Return how many transactions the next take should have."""
        plan, pace, counted = self.plan, self._pace(item), len(item.runner.measured)
        share = math.ceil(pace.count / pace.rounds)
        if item.runner.recorder is None:
            return share
        run = item.runner.recorder.run
        if pace.stops_early and is_settled(run):
            return 0
        if counted < pace.count:
            return min(share, pace.count - counted)
        if (more := more_needed(run, plan.max_count)) or not plan.precision_percent:
            return more
        margin = analyse(run).margin
        if margin is not None and 100 * margin <= plan.precision_percent:
            return 0
        return max(min(max(share, counted // 4), plan.max_count - counted), 0)

    def _report(self, text: str, job: Job) -> None:
        counts = [self._pace(item).expected for item in self._items]
        left = [
            0 if item.done else max(count - len(item.runner.measured), 0)
            for item, count in zip(self._items, counts, strict=True)
        ]
        to_come = 0
        if self.plan.product and not any(CHANGE in item.runner.provenance for item in self._items):
            to_come = USUAL_CHANGES * counts[0]
        if timed := [item.transaction_s for item in self._items if item.transaction_s]:
            usual_s = sum(timed) / len(timed)
            pairs = zip(left, self._items, strict=True)
            left_s = sum(number * (item.transaction_s or usual_s) for number, item in pairs)
            left_s += to_come * usual_s
            text += f" (about {duration(left_s / self._workers)} left)"
        job.progress(text, 1 - (sum(left) + to_come) / (sum(counts) + to_come))

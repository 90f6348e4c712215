"""Runs a setup on the bench and records it, or just records the meter."""

import logging
import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from cipherwatt.analysis.stability import is_settled, more_needed
from cipherwatt.bench.interfaces.board import BoardState
from cipherwatt.bench.interfaces.outcome import Transactions
from cipherwatt.bench.running.alignment import placed_details
from cipherwatt.bench.running.bench import Bench
from cipherwatt.bench.running.log_keeper import LogKeeper
from cipherwatt.bench.running.recorder import Recorder, host_provenance, now_utc, without_secrets
from cipherwatt.bench.running.timeline import LEFT_OUT, MeterTimeline, Timeline
from cipherwatt.bench.running.twin import unapplied_note
from cipherwatt.model import guard
from cipherwatt.model.errors import (
    CipherWattError,
    InputError,
    Stopped,
    StorageError,
    TransactionError,
)
from cipherwatt.model.events import Transaction
from cipherwatt.model.job import Job
from cipherwatt.model.run import MeterInfo, RunInfo
from cipherwatt.model.settings import Setting, Values
from cipherwatt.model.setup import CLOCK, LINK, Security, Setup

if TYPE_CHECKING:
    from cipherwatt.storage.writer import SessionWriter

_log = logging.getLogger(__name__)
COUNT = Setting(
    "count", "Number of transactions", 10, "Warm-ups are not counted.", minimum=1, maximum=100_000
)
WARMUP = Setting(
    "warmup", "Warm-up", 0,
    "Transactions left out at the start. The default is 1 with an RSA key and a count over 1.",
    minimum=0, maximum=100,
)  # fmt: skip
GAP = Setting(
    "gap_s", "Gap", 0.1, "Idle time between transactions.", minimum=0.01, maximum=3600, unit="s"
)
IDLE_S = 0.25
"""Recorded before and after a take, to find the idle level."""
MOST_FAILURES = 3
"""This many failed transactions in a row end a run."""
_DETAILED = 2
"""The first transaction may be cold, and the second then stands for the others."""
_SLOW_FIRST_KEY = "rsa"
"""A board's first transaction with such a key also sets up blinding, which would raise the mean."""
_METER_PLACES = ("port", "device", "host")
"""These settings say where a meter is plugged in, and leave its readings as they are."""


def awake() -> AbstractContextManager[object]:
    """Keep the computer from sleeping during the block, if the system allows that."""
    from wakepy import keep

    return keep.running(on_fail="pass")


_CONDITIONS = (CLOCK, LINK, Setting("measuring_point", "Measuring point", ""))
"""What a board or meter may report without offering it as a setting."""


class SetupFailed(CipherWattError):
    """The board is still there, but this setup's transactions fail."""


class BenchChanged(SetupFailed):
    """A run cannot continue until the bench is restored."""

    code = "bench-changed"


@dataclass
class Runner:
    """Records one setup as one run, take by take. The run begins once the board is ready."""

    setup: Setup
    writer: "SessionWriter"
    name: str = ""
    provenance: Values = field(default_factory=dict)
    gap_s: float = float(GAP.default)
    recorder: Recorder | None = None
    flashes: int = 0
    _negotiated: Values | None = None
    _verified: Security | None = None
    _last_failure: CipherWattError = field(default_factory=lambda: TransactionError(""))

    @property
    def measured(self) -> list[Transaction]:
        """The transactions so far, without the warm-up."""
        recorded = self.recorder.run.transactions if self.recorder else ()
        return [transaction for transaction in recorded if not transaction.warmup]

    def take(
        self,
        bench: Bench,
        job: Job,
        count: int,
        warmup: int = 0,
        until_stable: bool = False,
        stop_early: bool = False,
    ) -> None:
        """Prepare the board and record `count` transactions after `warmup` others.

        `until_stable` adds as many as the mean of a run with random delays needs. `stop_early`
        ends a simulated run before `count`, once its transactions agree.
        """
        _log.info("A take of %d after %d: %s", count, warmup, self.setup.values())
        with _reconnecting(bench):
            state = bench.make_ready(self.setup, job)
            board = bench.board(str(self.setup.board), job)
            self.flashes += state.flashed
            gap_s = 0.0 if board.keep_gap(self.gap_s) else self.gap_s
            workload = bench.catalog.workloads[str(self.setup.workload)]
            acquisition = bench.acquisition(job)
            info = self._describe(bench, state, acquisition.info if acquisition else None)
            keeper = LogKeeper(board.serial_log() if acquisition else None, job)
            with (
                acquisition.watching(job) if acquisition else nullcontext(job) as job,
                closing(workload.transactions(board, self.setup.revealed(), job)) as outcomes,
            ):
                next(outcomes)
                recorder = self._open(info, job)
                for warning in state.warnings:
                    recorder.warn(warning, job)
                idle_s = IDLE_S if acquisition else 0.0
                with (
                    recorder.take(acquisition, job) as timeline,
                    keeper.keeping(recorder, timeline),
                ):
                    timeline.rest(idle_s, job)
                    steps = self._steps(count, warmup, until_stable, stop_early, job)
                    detailed = self._with_simulated_details(outcomes, bench, job)
                    self._transact(detailed, timeline, job, steps, warmup + count, gap_s)
                    timeline.rest(idle_s, job)

    def finish(self) -> int:
        """End the run, and return its id. It has failed if no measured transaction succeeded."""
        assert self.recorder is not None
        if not any(transaction.ok for transaction in self.measured):
            failure = self._failure("No measured transaction succeeded.")
            self.recorder.end_with(failure)
            raise failure
        self.recorder.update(status="complete", error="", error_code="")
        return self.recorder.id

    def fail(self, bench: Bench, error: BaseException) -> None:
        """Store why the run ended, as an empty run if it never began."""
        if self.recorder is None:
            simulated = bench.catalog.profile(str(self.setup.board)).simulated
            info = self._describe(bench, BoardState(simulated=simulated), None)
            self.recorder = Recorder.begin(self.writer, info)
        self.recorder.end_with(error)

    def _steps(
        self, count: int, warmup: int, until_stable: bool, stop_early: bool, job: Job
    ) -> Iterator[tuple[str, bool]]:
        """Announce each transaction, and yield its title and whether it is a warm-up."""
        assert self.recorder is not None
        for _ in range(warmup):
            job.progress("Warming up", 0.0)
            yield "Warming up", True
        done, reason = 0, ""
        while done < count:
            text = f"Transaction {done + 1}"
            if not stop_early:
                text += f" of {count}{reason}"
            job.progress(text, done / count)
            yield text, False
            done += 1
            if stop_early and is_settled(self.recorder.run):
                return
            if done == count and until_stable:
                count += more_needed(self.recorder.run)
                reason = ": delays are random, so the run continues until its mean is stable"

    def _with_simulated_details(
        self, outcomes: Transactions, bench: Bench, job: Job
    ) -> Transactions:
        """A simulator takes time to report, so it is asked only about the first transactions."""
        is_asked = True
        for outcome in outcomes:
            is_asked = is_asked and sum(event.ok for event in self.measured) < _DETAILED
            if is_asked and outcome is not None and not outcome.error:
                details = (*outcome.details, *bench.simulated_details(job))
                outcome = replace(outcome, details=details)
            yield outcome

    def _transact(
        self,
        outcomes: Transactions,
        timeline: Timeline,
        job: Job,
        steps: Iterator[tuple[str, bool]],
        planned: int,
        gap_s: float,
    ) -> None:
        errors: list[str] = []  # The failures in a row. They become warnings if the run continues.
        try:
            for index, (text, is_warmup) in enumerate(steps):
                if index:
                    timeline.rest(gap_s, job)
                if error := self._record_next(outcomes, timeline, job, text, is_warmup):
                    errors.append(error)
                else:
                    self._warn_of(errors, job)
                if (count := len(errors)) == min(MOST_FAILURES, planned):
                    errors = [other for other in errors if other != error]  # Not stored twice.
                    what = f"{count} transactions in a row" if count > 1 else "The transaction"
                    raise self._failure(f"{what} failed.")
        finally:
            self._warn_of(errors, job)

    def _warn_of(self, errors: list[str], job: Job) -> None:
        while errors and self.recorder:
            self.recorder.warn(LEFT_OUT + errors.pop(0), job)

    def _failure(self, summary: str) -> SetupFailed:
        last = self._last_failure
        return SetupFailed(f"{summary} {last.cause}".strip(), last.fix, code=last.code)

    def _record_next(
        self, outcomes: Transactions, timeline: Timeline, job: Job, title: str, is_warmup: bool
    ) -> str:
        """Record one transaction, and return its error if it failed."""
        assert self.recorder is not None
        while (outcome := next(outcomes)) and timeline.missed(outcome, job):
            _log.info("A transaction began before the recording did, and is skipped.")
        assert outcome is not None
        placed = timeline.settle(outcome, is_warmup, job)
        length_s = placed.end_s - placed.start_s
        _log.info("%s: %.6f s, by %s. %s", title, length_s, placed.alignment, outcome.error)
        self.recorder.add(placed, placed_details(outcome, length_s))
        if outcome.warning:
            self.recorder.warn(outcome.warning, job)
        if outcome.error:
            self._last_failure = outcome.failure or TransactionError(outcome.error)
            return outcome.error
        if outcome.negotiated and outcome.negotiated != self._negotiated:
            self._negotiated = outcome.negotiated
            self.recorder.update(negotiated=dict(outcome.negotiated))
        found, earlier = outcome.security, self._verified
        if found and (earlier is None or found.bits < earlier.bits):
            self._verified = found
            self.recorder.update(security=found)
        return ""

    def _describe(self, bench: Bench, state: BoardState, meter: MeterInfo | None) -> RunInfo:
        simulated = state.simulated or (meter is not None and meter.simulated)
        given = {name: guard.revealed(value) for name, value in self.setup.values().items()}
        conditions = {**state.conditions, **_measuring_point(meter)}
        setup = replace(self.setup, clock_mhz=state.clock_mhz or self.setup.clock_mhz)
        connection = bench.catalog.connection_settings(str(setup.board))
        unapplied = unapplied_note(bench.catalog, self.setup, state)
        declared = (*connection, *_CONDITIONS, *state.built_in)
        return RunInfo(
            setup=setup.described_by(declared, {"clock_mhz": setup.clock_mhz or 0, **conditions}),
            origin="simulated" if simulated else "measured",
            name=self.name,
            started_utc=now_utc(),
            security=bench.catalog.security(Setup.from_values(given)),
            conditions=conditions,
            meter=meter,
            provenance={**host_provenance(), **state.provenance, **unapplied, **self.provenance},
        )

    def _open(self, info: RunInfo, job: Job) -> Recorder:
        if self.recorder is None:
            self.recorder = Recorder.begin(self.writer, info)
        elif not (run := self.recorder.run).transactions and not len(run.trace):
            self.recorder.update(**vars(without_secrets(info)))
        elif changed := _differences(run.info, without_secrets(info)):
            cause = f"The run cannot continue, because its {changed[0]} has changed."
            raise BenchChanged(cause, "Restore that, or record a new session.")
        else:
            self.recorder.update(status="recording", error="", error_code="")
        asked, real = self.setup.clock_mhz, info.setup.clock_mhz
        if asked not in (None, real):
            self.recorder.warn(f"The board runs at {real} MHz, not at {asked} MHz.", job)
        return self.recorder


def usual_warmup(key: object, count: int) -> int:
    """Return how many transactions a run leaves out, unless the user says otherwise."""
    return 1 if count > 1 and str(key).startswith(_SLOW_FIRST_KEY) else 0


def record_run(
    bench: Bench,
    setup: Setup,
    writer: "SessionWriter",
    job: Job,
    count: int,
    *,
    warmup: int | None = None,
    gap_s: float = float(GAP.default),
    name: str = "",
) -> int:
    """Record a run and return its id. One that fails or is stopped keeps what it recorded.

    With random delays it continues past `count` until its mean is stable.
    """
    count = int(COUNT.parse(count))
    if warmup is None:
        warmup = usual_warmup(setup.key, count)
    runner = Runner(setup, writer, name, gap_s=float(GAP.parse(gap_s)))
    with awake():
        runner.take(bench, job, count, int(WARMUP.parse(warmup)), until_stable=True)
    return runner.finish()


def monitor(
    bench: Bench,
    writer: "SessionWriter",
    job: Job,
    board: str | None = None,
    *,
    duration_s: float | None = None,
    name: str = "",
) -> int:
    """Record the meter until Stop, or for a time. Marker pulses and the log give transactions."""
    with _reconnecting(bench), awake():
        acquisition = bench.watch(board, job)
        meter = acquisition.info
        if board is not None and bench.catalog.profile(board).simulated and not meter.simulated:
            board = None  # Whatever a real meter sees, it is not the virtual board.
        keeper = LogKeeper(bench.serial_log(board), job)
        info = RunInfo(
            setup=Setup(board=board).described_by(_CONDITIONS, _measuring_point(meter)),
            origin="simulated" if meter.simulated else "measured",
            name=name or "Monitor",
            started_utc=now_utc(),
            conditions=_measuring_point(meter),
            meter=meter,
            provenance=host_provenance(),
        )
        recorder = Recorder.begin(writer, info)
        job.progress("Recording", None)
        with (
            suppress(Stopped),
            acquisition.watching(job) as job,
            recorder.take(acquisition, job) as timeline,
            keeper.keeping(recorder, timeline),
        ):
            assert isinstance(timeline, MeterTimeline)
            if log := bench.phase_log(board):
                log.take()
            bench.cold_boot(job)
            for transaction in timeline.unprompted(log, duration_s or math.inf, job):
                recorder.add(transaction)
    recorder.update(status="complete")
    return recorder.id


@contextmanager
def _reconnecting(bench: Bench) -> Iterator[None]:
    """Close the hardware after a fault, so that the next attempt connects again."""
    try:
        yield
    except (InputError, SetupFailed, Stopped, StorageError):
        raise
    except Exception:
        with suppress(CipherWattError, OSError):
            bench.close()
        raise


def _measuring_point(meter: MeterInfo | None) -> Values:
    return {"measuring_point": meter.measuring_point} if meter and meter.measuring_point else {}


def _differences(old: RunInfo, new: RunInfo) -> list[str]:
    """Name what would make two takes unfit to pool."""

    def facts(info: RunInfo) -> dict[str, object]:
        meter = info.meter
        settings = meter.settings.items() if meter else ()
        return {
            "origin": info.origin,
            "clock": info.setup.clock_mhz,
            "meter": (meter.name, meter.rate_hz, meter.full_scale_a) if meter else None,
            **{f"meter's {name}": value for name, value in settings if name not in _METER_PLACES},
            "firmware": info.provenance.get("image_sha256"),
            **{name.replace("_", " "): value for name, value in info.conditions.items()},
        }

    before, after = facts(old), facts(new)
    return [name for name in before | after if before.get(name) != after.get(name)]

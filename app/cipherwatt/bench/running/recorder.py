"""Keeps one run's record in the session: its provenance, takes, warnings and how it ended."""

import logging
import platform
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from cipherwatt.bench.running.acquisition import Acquisition
from cipherwatt.bench.running.timeline import HostTimeline, MeterTimeline, Timeline
from cipherwatt.model import guard
from cipherwatt.model.attachments import Detail
from cipherwatt.model.crashes import crash_text
from cipherwatt.model.device_log import LogLine
from cipherwatt.model.errors import CipherWattError, Stopped, StorageError
from cipherwatt.model.events import Take, Transaction
from cipherwatt.model.job import Job
from cipherwatt.model.run import Run, RunInfo
from cipherwatt.model.settings import Values
from cipherwatt.model.version import VERSION

if TYPE_CHECKING:
    from cipherwatt.storage.writer import SessionWriter

_log = logging.getLogger(__name__)
_MOST_WARNINGS = 50
_HAS_LOG = "The session holds the device's serial log. Check it for secrets before you share it."


def now_utc() -> str:
    """Return the time as sessions store it."""
    return datetime.now(UTC).isoformat(timespec="seconds")


def host_provenance() -> Values:
    """Say what software made a run."""
    return {
        "cipherwatt_version": VERSION,
        "python_version": platform.python_version(),
        "host_system": f"{platform.system()} {platform.machine()}",
    }


def without_secrets(info: RunInfo) -> RunInfo:
    """Return what plugins have said of a run as it may be stored. A setup holds no secret."""
    meter = info.meter
    return replace(
        info,
        conditions=guard.stored(dict(info.conditions)),
        provenance=guard.stored(dict(info.provenance)),
        meter=replace(meter, settings=guard.stored(dict(meter.settings))) if meter else None,
    )


class Recorder:
    """A run in a session that is being written: a new one, or one that is resumed."""

    def __init__(self, writer: "SessionWriter", run_id: int) -> None:
        self.id = run_id
        self._writer = writer
        self._warnings = list(self.run.info.warnings)
        self._lock = threading.Lock()

    @classmethod
    def begin(cls, writer: "SessionWriter", info: RunInfo) -> "Recorder":
        """Add a run to the session."""
        return cls(writer, writer.begin_run(without_secrets(info)))

    @property
    def run(self) -> Run:
        """The run as it stands."""
        return self._writer.run(self.id)

    def update(self, **fields: Any) -> None:
        """Change fields of the run's `RunInfo`."""
        self._writer.update_run(self.id, **fields)

    def add(self, transaction: Transaction, details: Sequence[Detail] = ()) -> None:
        """Store a transaction, and those of its details of which the run has too few."""
        run, error = self.run, guard.shown(transaction.error)
        for detail in () if transaction.warmup else details:
            if detail.is_wanted(len(run.attachments.of(type(detail)))):
                numbered = replace(detail, transaction=len(run.transactions))
                self._writer.attach(self.id, detail.list_name, [numbered])
        self._writer.add_transactions(self.id, replace(transaction, error=error))

    def store_log(self, lines: Sequence[LogLine]) -> None:
        """Store lines of the device's log, with a note that tells every reader of them."""
        if "device_log_note" not in (provenance := self.run.info.provenance):
            self.update(provenance={**provenance, "device_log_note": _HAS_LOG})
        self._writer.attach(self.id, LogLine.list_name, lines)

    def warn(self, text: str, job: Job) -> None:
        """Store a warning and show it, once. The meter's thread calls this too."""
        text = guard.shown(text)
        with self._lock:
            if text in self._warnings or len(self._warnings) >= _MOST_WARNINGS:
                return
            self._warnings.append(text)
            self.update(warnings=tuple(self._warnings))
        _log.warning("Run %d: %s", self.id, text)
        job.warn(text)

    @contextmanager
    def take(self, acquisition: Acquisition | None, job: Job) -> Iterator[Timeline]:
        """Record one take. Whatever ends it early is stored as the run's status."""
        run = self.run
        ends_s = [last.end_s for last in run.transactions[-1:]]
        after_s = max(run.trace.end_s, *ends_s, *(take.end_s for take in run.info.takes), 0)
        started_utc = now_utc()
        timeline: Timeline = HostTimeline(after_s)
        try:
            if acquisition is None:
                yield timeline
            else:
                store = partial(self._writer.add_samples, self.id)
                timeline = MeterTimeline(acquisition, after_s, store, partial(self.warn, job=job))
                with timeline.recording(job):
                    yield timeline
        except StorageError:
            raise
        except BaseException as error:
            self._end_take(Take(timeline.start_s, timeline.end_s, started_utc))
            self.end_with(error)
            raise
        self._end_take(Take(timeline.start_s, timeline.end_s, started_utc))

    def end_with(self, error: BaseException) -> None:
        """Store why the run ended early."""
        _log.warning("Run %d ends early. %s", self.id, crash_text(error))
        if isinstance(error, Stopped | KeyboardInterrupt):
            self.update(status="stopped", error="", error_code="")
        elif isinstance(error, CipherWattError):
            self.update(status="failed", error=str(error), error_code=error.code)
        else:
            self.update(status="failed", error=crash_text(error), error_code="internal")

    def _end_take(self, take: Take) -> None:
        run = self.run
        provenance = dict(run.info.provenance)
        if (stats := run.trace.stats()).covered_s > 0:
            provenance["achieved_rate_hz"] = round(stats.samples / stats.covered_s, 2)
        self.update(takes=(*run.info.takes, take), provenance=provenance)

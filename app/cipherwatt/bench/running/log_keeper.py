"""Puts a device's serial log on a take's timeline, on a thread that nothing else waits for."""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np

from cipherwatt.bench.interfaces.outcome import SerialLog
from cipherwatt.bench.running.log_text import LogText
from cipherwatt.bench.running.recorder import Recorder
from cipherwatt.bench.running.timeline import MeterTimeline, Timeline
from cipherwatt.model.device_log import MOST_BYTES, MOST_LINES, LogLine, hold, lines_of
from cipherwatt.model.errors import StorageError
from cipherwatt.model.job import Job

_BATCH_S = 0.3
_NOT_TEXT_SHARE = 0.3
_JUDGED_AFTER, _JUDGED_AT_END = 1000, 20
"""Characters. A boot ROM may print a few hundred at a baud rate of its own."""
_FULL = (
    f"The device's log has reached a run's limit of {MOST_LINES:,} lines or "
    f"{MOST_BYTES // 10**6} MB. Later lines are left out, and the measurement continues."
)
_NOT_TEXT = "Much of the device's log is not text. Check the log's baud rate."
_AWAY = "The log's port was disconnected for a time, so lines of the device's log may be missing."


class LogKeeper:
    """Serves one take. Making it may ask the user, so that comes before the recording."""

    def __init__(self, log: SerialLog | None, job: Job) -> None:
        self._log, self._job = log, job
        self._use = job.log_use() if log else "ignore"
        self._reads: deque[tuple[bytes | None, float]] = deque()
        self._bytes_left, self._lines_left = MOST_BYTES, MOST_LINES
        self._last_s = 0.0
        self._ending = threading.Event()

    @contextmanager
    def keeping(self, recorder: Recorder, timeline: Timeline) -> Iterator[None]:
        """Add the lines that arrive meanwhile to the run. Only a meter gives them a timeline."""
        if self._log is None or self._use == "ignore" or not isinstance(timeline, MeterTimeline):
            yield
            return
        earlier = lines_of(recorder.run.attachments)
        self._lines_left -= len(earlier)
        self._bytes_left -= sum(len(line.text) + 1 for line in earlier)
        self._last_s = timeline.start_s
        text = LogText(self._log.baud, time.perf_counter())
        arguments = text, recorder, timeline
        thread = threading.Thread(target=self._keep, args=arguments, name="lines", daemon=True)
        self._log.listen(self._take)
        thread.start()
        try:
            yield
        finally:
            self._log.listen(None)
            self._ending.set()
            thread.join()

    def _take(self, data: bytes | None, now_s: float) -> None:
        if self._bytes_left >= 0 and self._lines_left >= 0:
            self._reads.append((data and data[: self._bytes_left], now_s))
            self._bytes_left -= len(data or b"")

    def _keep(self, text: LogText, recorder: Recorder, timeline: MeterTimeline) -> None:
        is_last = False
        with suppress(StorageError):  # The recording itself ends with this error.
            while not is_last and self._lines_left >= 0:
                is_last = self._ending.wait(_BATCH_S)
                lines = self._lines(text, recorder, is_last)
                if kept := lines[: self._lines_left]:
                    self._add(kept, recorder, timeline)
                self._lines_left -= len(lines)
                if min(self._lines_left, self._bytes_left) < 0:
                    recorder.warn(_FULL, self._job)
                is_judged = text.characters >= (_JUDGED_AT_END if is_last else _JUDGED_AFTER)
                if is_judged and text.not_text > _NOT_TEXT_SHARE * text.characters:
                    recorder.warn(_NOT_TEXT, self._job)

    def _lines(self, text: LogText, recorder: Recorder, is_last: bool) -> list[LogLine]:
        lines: list[LogLine] = []
        for _ in range(len(self._reads)):
            data, now_s = self._reads.popleft()
            if data is None:
                lines += text.interrupt(now_s)
                recorder.warn(_AWAY, self._job)
            elif len(lines) <= self._lines_left:
                lines += text.feed(data, now_s)
        if is_last and self._bytes_left >= 0:
            lines += text.interrupt(time.perf_counter())
        return lines

    def _add(self, lines: list[LogLine], recorder: Recorder, timeline: MeterTimeline) -> None:
        ends_s = lines[0].time_s, lines[-1].time_s
        placed_s = [timeline.time_at(end_s) for end_s in ends_s]
        times_s = np.interp([line.time_s for line in lines], ends_s, placed_s)
        # The estimate of the meter's clock improves between batches. Lines keep their order.
        times_s = np.maximum(times_s.round(6), self._last_s).tolist()
        self._last_s = times_s[-1]
        lines = [replace(line, time_s=at_s) for line, at_s in zip(lines, times_s, strict=True)]
        if self._use == "store":
            recorder.store_log(lines)
        else:
            hold(recorder.run.attachments, lines)

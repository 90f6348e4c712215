"""Does one long job at a time off the window's thread, and reports by signal."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

from PySide6.QtCore import QObject, Signal

from cipherwatt.model.errors import CipherWattError, InputError
from cipherwatt.model.job import Job

_BUSY = "Another task is running.", "Stop it, or wait until it ends."


class Worker(QObject):
    """`status` is the latest progress, which the window reads when it repaints."""

    busy_changed = Signal(bool)
    warned = Signal(str)
    asked = Signal(str, object)
    """A question, and the `Future` that takes its answer."""
    failed = Signal(object)
    crashed = Signal(object)
    _ended = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.status: tuple[str, float | None] = ("", None)
        self.stores_log: bool | None = None
        """Whether devices' logs are stored; None until the user has said. It is never saved."""
        self._job: Job | None = None
        self._thread: threading.Thread | None = None
        self._ended.connect(self._finish)

    @property
    def busy(self) -> bool:
        """Whether a job is running."""
        return self._job is not None

    def require_idle(self) -> None:
        """Raise `InputError` if a job is running."""
        if self.busy:
            raise InputError(*_BUSY, code="busy")

    def start(
        self,
        text: str,
        work: Callable[[Job], Any],
        done: Callable[[Any], object] = lambda result: None,
        failed: Callable[[CipherWattError], object] | None = None,
    ) -> None:
        """Run `work`, unless another job is running. The callbacks run on the window's thread."""
        if self.busy:
            self.warned.emit(" ".join(_BUSY))
            return
        self.status = (text, None)
        job = self._job = Job(self._progress, self.warned.emit, self._ask)

        def attempt() -> None:
            try:
                result = work(job)
                self._ended.emit(lambda: done(result))
            except CipherWattError as error:
                self._ended.emit(lambda known=error: (failed or self.failed.emit)(known))
            except Exception as error:
                self._ended.emit(lambda crash=error: self.crashed.emit(crash))

        self._thread = threading.Thread(target=attempt, name="job", daemon=True)
        self._thread.start()
        self.busy_changed.emit(True)

    def guarded(self, command: Callable[..., object]) -> Callable[..., None]:
        """Wrap `command`, so that its errors are reported like those of a job."""

        def attempt(*arguments: Any) -> None:
            try:
                command(*arguments)
            except CipherWattError as error:
                self.failed.emit(error)

        return attempt

    def stop(self) -> None:
        """Ask the job to end."""
        if self._job is not None:
            self._job.stop()

    def abandon(self) -> None:
        """Stop the job and wait for it, as the window closes. Its callbacks never run."""
        self.stop()
        self._job = None
        if self._thread is not None:
            self._thread.join(10)

    def _progress(self, text: str, fraction: float | None) -> None:
        self.status = (text, fraction)

    def _ask(self, question: str) -> bool:
        job, answer = self._job, Future[bool]()
        self.asked.emit(question, answer)
        while job is not None and not wait([answer], 0.1).done:
            job.check()
        return answer.done() and answer.result()

    def _finish(self, callback: Callable[[], object]) -> None:
        if self._job is not None:
            self._job, self.status = None, ("", None)
            self.busy_changed.emit(False)
            self.guarded(callback)()

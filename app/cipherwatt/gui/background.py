"""Prepares what the views show on another thread, so that the window never waits for it."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, QTimer, Signal

T = TypeVar("T")
_Request = tuple[Callable[[], Any], Callable[[Any], object]]


class Background(QObject):
    """Works on one request at a time. A view's new request replaces its waiting one."""

    _ended = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._executor = ThreadPoolExecutor(1, "views")
        self._waiting: dict[QObject, _Request] = {}
        self._running: Future[Any] | None = None
        self._served: QObject | None = None
        self._done: Callable[[Any], object] | None = None
        self._is_closed = False
        # Work starts once the window has done its own, which would otherwise go at half speed.
        self._due = QTimer(self, singleShot=True, interval=0)
        self._due.timeout.connect(self._start_next)
        self._ended.connect(self._finish, Qt.ConnectionType.QueuedConnection)

    @property
    def is_idle(self) -> bool:
        """Whether every view has what it asked for."""
        return self._running is None and not self._waiting

    def request(self, view: QObject, work: Callable[[], T], done: Callable[[T], object]) -> None:
        """Call `done` on the window's thread with what `work` returns. `work` touches no widget."""
        if not self._is_closed:
            self._waiting[view] = work, done
            self._due.start()

    def forget(self, *views: QObject) -> None:
        """Drop the requests of some views, or of all. Their work may now fail unnoticed."""
        self._waiting = {
            view: own for view, own in self._waiting.items() if views and view not in views
        }
        if not views or self._served in views:
            self._done = None

    def close(self) -> None:
        """Drop all requests, and wait for the thread, as the window closes."""
        self.forget()
        self._is_closed = True
        self._executor.shutdown()

    def _start_next(self) -> None:
        if self._running is None and self._waiting:
            self._served = next(iter(self._waiting))
            work, self._done = self._waiting.pop(self._served)
            self._running = self._executor.submit(work)
            self._running.add_done_callback(self._ended.emit)

    def _finish(self, finished: Future[Any]) -> None:
        try:
            if self._done is not None:
                self._done(finished.result())
        finally:
            self._running = self._done = None
            self._start_next()

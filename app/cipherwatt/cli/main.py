"""The `cipherwatt` command. Exit status: 0 done, 1 failed, 2 bad usage or input.

Ctrl+C and SIGTERM stop every command in the same three steps, so that no loop needs a check of
its own. The job is asked to stop. A command that does not react gets a `KeyboardInterrupt`. A
process that still does not end is ended, which a session survives as it does a power cut.

This module imports little, so that the signals are taken before the slow imports begin.
"""

import _thread
import gc
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from cipherwatt.model import leftovers

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_GRACE_S = 1.0
_INTERRUPT_EVERY_S = 0.2
_KILL_AFTER_S = 1.7
_CLEANUP_S = 10.0
"""A command that has reacted may take longer to close its session, as on a slow drive."""


class _Stopping:
    """Watches for the signals on a thread, which hears them even if the main one is stuck."""

    def __init__(self) -> None:
        self.asked = threading.Event()
        self.has_returned = False
        self._is_due = False
        self._timeout_s = _KILL_AFTER_S
        self._released = threading.Event()

    @contextmanager
    def watching(self) -> Iterator[None]:
        with ExitStack() as undo:
            reader, writer = map(undo.enter_context, socket.socketpair())
            writer.setblocking(False)
            watcher = threading.Thread(target=self._watch, args=(reader,), name="stop", daemon=True)
            watcher.start()
            undo.callback(watcher.join)
            undo.callback(writer.close)
            undo.callback(self._released.set)
            undo.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(writer.fileno()))
            for number in _SIGNALS:
                undo.callback(signal.signal, number, signal.signal(number, self._on_signal))
            yield

    def _on_signal(self, number: int, frame: object) -> None:
        if not self._is_due:
            self.asked.set()
            return
        # An exception on its way up is closing files and devices, and must not be cut short.
        is_cleaning_up = sys.exception() is not None and not self.has_returned
        self._timeout_s = _CLEANUP_S if is_cleaning_up else _KILL_AFTER_S
        if not (is_cleaning_up or self.has_returned):
            raise KeyboardInterrupt

    def _watch(self, signals: socket.socket) -> None:
        while (number := signals.recv(1)) and number[0] not in _SIGNALS:
            pass
        start_s = time.monotonic()
        if not number or self._released.wait(_GRACE_S):
            return
        self._is_due = True
        while (left_s := start_s + self._timeout_s - time.monotonic()) > 0:
            # The window has a handler of its own, which closes it.
            if signal.getsignal(signal.SIGINT) == self._on_signal:
                _interrupt_main()
            if self._released.wait(min(left_s, _INTERRUPT_EVERY_S)):
                return
        leftovers.remove_all()
        os._exit(1)  # Our child processes end when their pipes close.


def _interrupt_main() -> None:
    if sys.platform == "win32":
        _thread.interrupt_main()
    else:  # Only a real signal ends a system call.
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, or open the window. Without `argv`, the process is taken to end with it."""
    stopping = _Stopping()
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.enter_context(stopping.watching())
        if argv is None:  # Python still has to wait for its threads, which may take long too.
            _until_exit.push(stack.pop_all())
        try:
            from cipherwatt.cli.dispatch import execute

            return execute(list(sys.argv[1:] if argv is None else argv), stopping.asked)
        except KeyboardInterrupt:
            print("Stopped.", file=sys.stderr)
            return 1
        finally:
            stopping.has_returned = True
            if argv is None:  # Or Python would search all objects for garbage before it ends.
                gc.freeze()


_until_exit = ExitStack()

"""Starts the window."""

import signal
import sys
import threading
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from cipherwatt.gui.window import Window
from cipherwatt.model.folders import data_folder


def open_window(path: Path | None = None) -> int:
    """Show the workbench, with a session or a log if one is named, until it is closed."""
    app = QApplication.instance() or QApplication(sys.argv[:1])
    assert isinstance(app, QApplication)
    app.setApplicationName("CipherWatt")
    app.setDesktopFileName("cipherwatt")
    app.setWindowIcon(QIcon(str(data_folder("resources") / "icons" / "cipherwatt.png")))
    window = Window()
    # An unexpected exception is shown and logged, and the session stays open.
    sys.excepthook = lambda kind, error, traceback: window.worker.crashed.emit(error)
    threading.excepthook = lambda crash: window.worker.crashed.emit(crash.exc_value)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: window.quit())
    window.show()
    QTimer.singleShot(0, lambda: window.files.open(path) if path else window.files.start())
    return app.exec()

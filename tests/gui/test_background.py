"""Work on other threads, and what keeps it from harming the window."""

import gc
import threading
import weakref

import pytest
from PySide6.QtCore import QObject

from cipherwatt.gui.background import Background


def test_a_view_gets_only_its_latest_waiting_request_and_none_that_it_dropped(qtbot):
    owner, kept, dropped = QObject(), QObject(), QObject()
    background, gate, got = Background(owner), threading.Event(), []
    background.request(dropped, lambda: gate.wait() / 0, got.append)
    for number in (1, 2):
        background.request(kept, lambda number=number: number, got.append)
    background.forget(dropped)
    gate.set()
    qtbot.waitUntil(lambda: background.is_idle)
    background.close()
    assert got == [2]


@pytest.mark.slow
def test_garbage_is_collected_on_the_window_s_thread_alone(desk):
    class Cycle:
        def __init__(self):
            self.itself = self

    def litter():
        weakref.finalize(Cycle(), lambda: freed_by.append(threading.current_thread()))
        for _ in range(20_000):
            Cycle()

    freed_by = []
    (thread := threading.Thread(target=litter)).start()
    thread.join()
    desk.until(lambda: freed_by)
    assert freed_by == [threading.main_thread()]
    desk.close()
    assert gc.isenabled() and not gc.get_freeze_count()
    desk.open()

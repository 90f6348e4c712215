"""Sorting and filtering a table of 500 runs, beside Qt's own sorting and filtering of its texts."""

import itertools
import statistics
from dataclasses import replace

import numpy as np

from benchmarks.measuring import apart, seconds, spin, window
from cipherwatt.model.events import Transaction
from cipherwatt.model.samples import Samples
from cipherwatt.model.setup import Security, Setup
from cipherwatt.storage.writer import SessionWriter
from support.sessions import INFO

FILTERS = ("P-256", "80 mhz", "security>=128", "energy<20mJ -rsa", "nothing", "")


def table(folder):
    chance = np.random.default_rng(0)
    keys = {"rsa2048": 112, "rsa3072": 128, "secp224r1": 112, "secp256r1": 128, "secp384r1": 192}
    with SessionWriter.create(path := folder / "many.h5") as writer:
        for key, clock, size in itertools.product(keys, (40, 80, 160, 240), range(1, 26)):
            setup = Setup("virtual-esp32", clock, "https", "none", key, {"payload_bytes": size})
            run_id = writer.begin_run(replace(INFO, setup=setup, security=Security(keys[key])))
            current_a = chance.uniform(0.02, 0.08) + chance.normal(0, 1e-3, 2200)
            writer.add_samples(run_id, Samples.of(np.arange(2200) / 1e3, current_a, 3.3))
            writer.add_transactions(
                run_id, *(Transaction(n / 5, n / 5 + 0.1) for n in range(1, 11))
            )
            writer.update_run(run_id, status="complete")
    for name, times_ms in apart(_answer, path).items():
        print(f"{name}: median {statistics.median(times_ms):.0f} ms, most {max(times_ms):.0f} ms")


def _answer(path):
    """Each time runs until the table is painted."""
    from PySide6.QtCore import QSortFilterProxyModel
    from PySide6.QtGui import QStandardItem, QStandardItemModel
    from PySide6.QtWidgets import QApplication, QTableView

    def timed(act, cases):
        return [1e3 * seconds(lambda x: (act(x), QApplication.processEvents()), x) for x in cases]

    def group(index):
        ours.grouping.setCurrentIndex(index)
        ours.grouping.activated.emit(index)

    made = window()
    made.document.open(path)
    spin(lambda: made.document.is_settled and made.document.background.is_idle)
    ours, columns = made.table, range(len(made.table.titles))
    found = {
        "sorting": timed(ours.sort, [column for column in columns for _ in "ud"]),
        "filtering": timed(ours.filter.setText, FILTERS),
        "grouping": timed(group, reversed(range(ours.grouping.count()))),
    }
    texts, proxy, peer = QStandardItemModel(), QSortFilterProxyModel(), QTableView()
    for line in ours.texts():
        texts.appendRow(list(map(QStandardItem, line)))
    proxy.setSourceModel(texts)
    proxy.setFilterKeyColumn(-1)
    peer.setModel(proxy)
    peer.resize(ours.grid.size())
    peer.show()
    QApplication.processEvents()
    found["QSortFilterProxyModel, sorting"] = timed(proxy.sort, columns)
    found["QSortFilterProxyModel, filtering"] = timed(proxy.setFilterFixedString, FILTERS)
    made.quit()
    return found

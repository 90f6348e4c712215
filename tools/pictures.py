"""Remakes the example session, and the manual's pictures. Needs a screen."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from PySide6.QtWidgets import QApplication

import cipherwatt
from cipherwatt.bench.checks import wiring_picture
from cipherwatt.gui.window import Window
from cipherwatt.model.folders import own_command
from cipherwatt.plugin import Catalog, Value, data_folder
from cipherwatt.report.page import Report

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"
EXAMPLE = data_folder("resources") / "example.h5"
_SETUPS: tuple[dict[str, Value], ...] = (
    {"suite": "ECDHE-RSA-AES128-GCM-SHA256", "key": "rsa3072"},
    {"key": "secp256r1"},
    {"key": "secp256r1", "clock_mhz": 80},
    {"key": "secp256r1", "resumption": True},
)
_CLIENT: dict[str, Value] = {
    "board": "virtual-esp32c3", "workload": "https-client", "link": "wifi", "rtt_ms": 80,
    "library": "wolfssl",
}  # fmt: skip
_HANDSHAKES: tuple[dict[str, Value], ...] = (
    {},
    {"suite": "TLS_AES_128_GCM_SHA256", "group": "X25519MLKEM768"},
)


def record_example() -> None:
    """Record the session behind File, Open the example."""
    EXAMPLE.unlink(missing_ok=True)
    for setup in _SETUPS:
        cipherwatt.run(EXAMPLE, 10, warmup=1, append=True, rig=None, job=None, **setup)


def take_screenshots(folder: Path) -> None:
    """Show one transaction of the example against a pinned run, and two ladders."""
    for setup in _HANDSHAKES:
        settings = _CLIENT | setup
        cipherwatt.run(folder / "tls.h5", 3, warmup=1, append=True, rig=None, job=None, **settings)
    app, window = QApplication([]), Window()

    def settle() -> None:
        for _ in range(100):
            app.processEvents()
            time.sleep(0.01)

    window.resize(1366, 768)
    window.show()
    window.files.open_example()
    settle()
    first, second, *_ = window.document.runs
    window.document.pin(first.id)
    window.document.show(second.id)
    window.trace_view.scene.look_at(
        second.transactions[2].start_s - 0.06, second.transactions[3].end_s + 0.06
    )
    window.trace_view.redraw()
    settle()
    window.grab().save(str(IMAGES / "window.png"))
    window.files.open(folder / "tls.h5")
    settle()
    window.document.show(2)
    tab = window.inspector.open_tab(window.inspector.messages)
    tab.show_beside(1)
    settle()
    tab.own.view.selectRow(4)
    settle()
    window.grab().save(str(IMAGES / "messages.png"))
    window.quit()


def draw_battery(folder: Path) -> None:
    """Write the README's chart of battery life."""
    cipherwatt.sweep("battery-sensor", folder / "sensor.h5")
    with cipherwatt.open_session(folder / "sensor.h5") as session:
        results = list(map(Catalog.load().analyse, session.runs))
        Report(results).write_chart("battery", IMAGES / "battery.png", overwrite=True)


def draw_answer(folder: Path) -> None:
    """Write the one page as it is printed. This needs Poppler's pdftoppm."""
    session, page = folder / "field-sensor.h5", folder / "answer.pdf"
    cipherwatt.sweep("field-sensor", session)
    subprocess.run([*own_command(), "report", session, "--one-page", "--out", page], check=True)
    subprocess.run(
        ["pdftoppm", "-r", "100", "-png", "-singlefile", page, IMAGES / "answer"], check=True
    )


def draw_wiring() -> None:
    """Write the pictures that Bench, Wiring shows."""
    board, bridge = map(Catalog.load().profile, ("esp32c3", "bridge-uno"))
    ways = {"ina219": "breakout", "ads1115": "cable", "ppk2": "supply", "joulescope": "jumper"}
    for meter, way in ways.items():
        drawn = wiring_picture.picture(board, meter, bridge, way)
        (IMAGES / f"wiring-{meter}.svg").write_text(drawn, "utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["CIPHERWATT_HOME"] = home
        record_example()
        take_screenshots(Path(home))
        draw_wiring()
        draw_battery(Path(home))
        draw_answer(Path(home))

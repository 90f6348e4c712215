"""Freezes the app for this system, tries it without Python on the path, and packs it."""

import argparse
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from cipherwatt import __version__

HERE = Path(__file__).resolve().parent
_LINUX_FILES = ("cipherwatt.desktop", "60-cipherwatt.rules", "../resources/icons/cipherwatt.svg")
_WINDOW_S = 10


def freeze(out: Path) -> Path:
    """Run PyInstaller, and return the program's folder."""
    places = ["--distpath", str(out), "--workpath", str(out / "work")]
    words = ["-y", "--log-level=WARN", *places, str(HERE / "cipherwatt.spec")]
    subprocess.run([sys.executable, "-m", "PyInstaller", *words], check=True)
    for name in _LINUX_FILES if sys.platform == "linux" else ():
        shutil.copy(HERE / name, out / "cipherwatt")
    return out / "cipherwatt"


def smoke_test(program: Path, scratch: Path) -> None:
    """Flash the virtual board, run HTTPS and MQTT, report on the session and show it."""
    environment = {name: value for name, value in os.environ.items() if "PYTHON" not in name}
    environment |= {"PATH": "", "CIPHERWATT_HOME": str(scratch), "QT_QPA_PLATFORM": "offscreen"}
    session = scratch / "séance 1.h5"

    def call(*words: str | Path, timeout_s: float = 300) -> bytes:
        return subprocess.check_output([program, *words], env=environment, timeout=timeout_s)

    for workload in ("https", "mqtt"):
        call("run", "--workload", workload, "--count", "2", "--out", session, "--append")
    call("report", session, "--out", scratch / "report.html")
    runs = json.loads(call("show", session, "--json"))["runs"]
    if [run["ok"] for run in runs] != [2, 2]:
        raise SystemExit(f"The frozen program's runs failed: {runs}")
    try:
        call(session, timeout_s=_WINDOW_S)
    except subprocess.TimeoutExpired:
        if crashes := list(scratch.rglob("*.log")):
            raise SystemExit(crashes[0].read_text("utf-8")) from None
    else:
        raise SystemExit("The frozen program's window did not stay open.")


def main() -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=HERE.parent / "dist")
    out = parser.parse_args().out.resolve()
    folder = freeze(out)
    with tempfile.TemporaryDirectory() as scratch:
        smoke_test(folder / ("cipherwatt" + ".exe" * (sys.platform == "win32")), Path(scratch))
    name = f"cipherwatt-{__version__}-{platform.system()}-{platform.machine()}".lower()
    packed = "CipherWatt.app" if sys.platform == "darwin" else folder.name
    kind = "zip" if sys.platform == "win32" else "gztar"
    print(shutil.make_archive(str(out / name), kind, out, packed))


if __name__ == "__main__":
    main()

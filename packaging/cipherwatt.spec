"""PyInstaller's recipe: one folder with the program, its plugins and its data."""

import sys
import tomllib
from pathlib import Path

from matplotlib.backend_bases import get_registered_canvas_class
from packaging.requirements import Requirement
from PyInstaller.utils import hooks

from cipherwatt.report.frame import FORMATS

root = Path(SPECPATH).parent
shipped = ("device_profiles", "docs", "firmware_bundles", "resources")
read_beside_the_code = (
    # These travel to a Linux board as source.
    "cipherwatt_plugins/boards/linux/agent/*.py",
    "cipherwatt_plugins/transport/frames.py",
    "cipherwatt_plugins/virtual/counter/hook.json",
)
# The user of a frozen program cannot install an extra, so it has them all, except for
# `build`: that is a C compiler of several hundred megabytes.
project = tomllib.loads((root / "pyproject.toml").read_text("utf-8"))["project"]
extras = [
    Requirement(text).name
    for extra, texts in project["optional-dependencies"].items()
    if extra != "build"
    for text in texts
]
packages = ["cipherwatt", "cipherwatt_plugins", "unicorn", "serial.urlhandler"]
packages += [name.replace("-", "_") for name in extras]
scripts = {
    "cipherwatt": root / "app" / "cipherwatt" / "__main__.py",
    "pyocd": root / "packaging" / "pyocd_command.py",
}
libraries = ["*.so*", "*.dll", "*.dylib"]
analysis = Analysis(
    list(map(str, scripts.values())),
    pathex=[str(root / "app"), str(root / "plugins")],
    binaries=[
        *hooks.collect_dynamic_libs("unicorn", search_patterns=libraries),
        *hooks.collect_dynamic_libs("cmsis_pack_manager", search_patterns=libraries),
    ],
    datas=[
        *((str(root / name), f"cipherwatt/{name}") for name in shipped),
        *((str(root / "plugins" / name), str(Path(name).parent)) for name in read_beside_the_code),
        *((str(root / name), ".") for name in ("LICENSE", "THIRD-PARTY-NOTICES.md")),
        *(entry for name in ("cipherwatt", *extras) for entry in hooks.copy_metadata(name, True)),
        *hooks.collect_data_files("esptool"),
        *hooks.collect_data_files("pyocd"),
    ],
    # These are imported by name, at run time.
    hiddenimports=[
        *["smbus2"] * (sys.platform == "linux"),
        "matplotlib.backends.backend_qtagg",
        *(get_registered_canvas_class(name).__module__ for name in FORMATS),
        *(
            module
            for package in packages
            for module in hooks.collect_submodules(package, lambda name: "test" not in name.split("."))
        ),
    ],
    excludes=["tkinter", "pandas", "pytest", "hypothesis", "mypy", "IPython", "ziglang"],
)
modules = PYZ(analysis.pure)
start_up = [entry for entry in analysis.scripts if Path(entry[1]) not in scripts.values()]
icon = str(root / "resources" / "icons" / "cipherwatt.png")
programs = [
    EXE(
        modules,
        [*start_up, (script.stem, str(script), "PYSOURCE")],
        exclude_binaries=True,
        name=name,
        icon=None if sys.platform == "linux" else icon,
        hide_console="hide-early" if sys.platform == "win32" else None,
    )
    for name, script in scripts.items()
]
folder = COLLECT(*programs, analysis.binaries, analysis.datas, name="cipherwatt")
if sys.platform == "darwin":
    BUNDLE(
        folder,
        name="CipherWatt.app",
        icon=icon,
        info_plist={"LSBackgroundOnly": False, "NSHighResolutionCapable": True},
    )

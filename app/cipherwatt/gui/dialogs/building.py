"""Asking what to build, and showing a build's flash and RAM."""

from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QWidget

from cipherwatt.analysis.footprint import SCOPE, footprint_of, footprint_table
from cipherwatt.bench import builds
from cipherwatt.bench.discovery.catalog import Catalog
from cipherwatt.bench.interfaces.building import Build, BuildRequest
from cipherwatt.gui.dialogs.basic import Dialog, Listing, ask, ask_values
from cipherwatt.gui.form import Form
from cipherwatt.gui.text_table import TextTable
from cipherwatt.gui.widgets import file_viewer, label, row, simulated_badge
from cipherwatt.model.errors import CipherWattError, InputError
from cipherwatt.model.profile import Profile
from cipherwatt.model.settings import Choice, Setting, Values
from cipherwatt.model.setup import Setup

MINIMAL = "minimal"
_KIND = Setting(
    "kind", "Build from", MINIMAL, "What decides which parts of the library are compiled.",
    (
        Choice(MINIMAL, "The smallest configuration for this setup", "As in the setup panel."),
        Choice("mbedtls_config", "An mbedTLS header", "A whole configuration, or an overlay."),
        Choice("wolfssl_settings", "wolfSSL's user_settings.h"),
        Choice("sdkconfig", "ESP-IDF's sdkconfig", "Its mbedTLS options and optimisation level."),
    ),
)  # fmt: skip
_FILE = Setting("file", "File", "", "Your project's configuration.", picker="file")
_NAME = Setting("name", "Name", "my-build", "The list of SDKs offers the build by this name.")
_FORCE = Setting(
    "force", "Replace", False, "A build of this name exists. Its own file always replaces it."
)
_SOURCE = Setting(
    "source", "Library folder", "", "The library's source, such as the one in your SDK.",
    picker="folder", placeholder="None: the pinned version",
)  # fmt: skip
_INCLUDE = Setting(
    "include", "Header folder", "", "A folder with headers that the configuration includes.",
    picker="folder", advanced=True, placeholder="None: only the file's own",
)  # fmt: skip
_CONFIG_KIND = Setting(
    "config_kind", "The header is", "", "An overlay changes the library's default configuration.",
    (Choice("", "Automatic"), Choice("whole", "Complete"), Choice("overlay", "An overlay")),
    advanced=True,
)  # fmt: skip


def settings(catalog: Catalog, shown: str, taken: Collection[str], chosen: Values) -> list[Setting]:
    """Declare the dialog's fields. `shown` is the board in the setup panel."""
    kind = chosen.get(_KIND.name, MINIMAL)
    found = [_KIND] if kind == MINIMAL else [_KIND, _FILE, _board(catalog, shown, chosen)]
    found.append(_NAME)
    if str(chosen.get(_NAME.name, _NAME.default)).strip().lower() in taken:
        found.append(_FORCE)
    found += [builds.OPTIMISATION, _SOURCE]
    if kind == "mbedtls_config":
        found.append(_CONFIG_KIND)
    return [*found, _INCLUDE] if kind in ("mbedtls_config", "wolfssl_settings") else found


def _board(catalog: Catalog, shown: str, chosen: Values) -> Setting:
    able = [name for name in catalog.profiles if builds.can_build(catalog, name)]
    default = shown if shown in able else builds.twin_of(catalog, shown)
    if default is None or (chosen.get(_KIND.name) == "sdkconfig" and chosen.get(_FILE.name)):
        default = builds.board_for(catalog, str(chosen.get(_FILE.name, "")))
    choices = tuple(Choice(name, catalog.profile(name).title) for name in able)
    return Setting(
        "board", "Board", default, "Other boards compile it at their first run.", choices
    )


def request_from(values: Values, minimal: Setup | None) -> BuildRequest:
    """Return what the dialog's fields ask for."""
    text = {name: str(value).strip() for name, value in values.items()}
    if minimal is None and not text[_FILE.name]:
        raise InputError("No file is chosen.", "Choose your project's configuration.")
    file = {text[_KIND.name]: text.get(_FILE.name, "")}
    return BuildRequest(
        name=text[_NAME.name],
        mbedtls_config=file.get("mbedtls_config", ""),
        wolfssl_settings=file.get("wolfssl_settings", ""),
        sdkconfig=file.get("sdkconfig", ""),
        minimal=minimal,
        optimisation=text[builds.OPTIMISATION.name],
        config_kind=text.get(_CONFIG_KIND.name, ""),
        source=text[_SOURCE.name],
        include=tuple(filter(None, [text.get(_INCLUDE.name)])),
        force=bool(values.get(_FORCE.name)),
    )


def ask_build(
    parent: QWidget, form: Form, start: Callable[[Values], object], error: CipherWattError | None
) -> None:
    """Show the fields, above the error of the last attempt if there is one."""
    text = "Compile a virtual board's firmware with your configuration, and see its flash and RAM."
    form.setMinimumWidth(520)
    below = [label(str(error), "problem", wrap=True, selectable=True)] if error else []
    ask_values(parent, "Build firmware", form, "Build", start, [label(text, wrap=True)], below)


def show_build(parent: QWidget, build: Build, board: Profile, use: Callable[[], object]) -> None:
    """Show whether a build fits, its modules, what it offers, and its notes."""
    table = TextTable("Flash and RAM by module")
    table.setFixedWidth(440)
    table.setMinimumHeight(460)
    if own := footprint_of(build.sizes):
        titles, *rows = footprint_table(own).texts()
        table.fill(titles, rows)
        table.align_right(1, 2)
    facts = [("Build", f"{build.name}: {builds.about(build)}"), *builds.contents(build)]
    facts += [("Note", note) for note in dict.fromkeys((*build.notes, SCOPE))]
    listing = Listing(((label(title, "muted"), label(text)) for title, text in facts), 460)
    headline = label(builds.answer(build, board), "headline", wrap=True, selectable=True)
    top = row(headline, simulated_badge(), grow=[headline])
    dialog = Dialog(
        parent, "Build", top, row(table, listing, spacing=16, grow=[listing]), width=960
    )
    if build.files:
        dialog.add_button("Show the files…", lambda: _show_files(dialog, build), closes=False)
        dialog.add_button("Save the files…", lambda: _ask_folder(dialog, build), closes=False)
    dialog.add_button("Close")
    dialog.add_button("Use in the setup", use, primary=True)
    dialog.open()


def _show_files(parent: QWidget, build: Build) -> None:
    parts: list[QWidget] = []
    for path in build.files:
        parts += [label(path.name, "strong"), file_viewer(path.read_text("utf-8", "replace"))]
    dialog = Dialog(parent, "The build's files", *parts, width=760)
    dialog.setMinimumHeight(520)
    dialog.add_button("Close", primary=True)
    dialog.open()


def _ask_folder(parent: QWidget, build: Build) -> None:
    dialog = QFileDialog(parent, "Save the files in a folder")
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setFileMode(QFileDialog.FileMode.Directory)
    dialog.fileSelected.connect(lambda name: _save(parent, build, Path(name)))
    dialog.open()


def _save(parent: QWidget, build: Build, folder: Path, overwrite: bool = False) -> None:
    try:
        names = [path.name for path in builds.copy_files(build, folder, overwrite)]
        text = f"Saved {' and '.join(names)} in {folder}."
    except CipherWattError as error:
        if error.code == "file-exists":
            replace = partial(_save, parent, build, folder, overwrite=True)
            ask(parent, error.cause, {"Replace": replace}, cautious=True)
            return
        text = str(error)
    ask(parent, text, {}, "Close")

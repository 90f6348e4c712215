"""A build's flash and RAM by module, and the configuration that it was compiled with."""

from collections.abc import Sequence

from PySide6.QtWidgets import QTabWidget, QWidget

from cipherwatt.analysis.fit import TITLE, fit_section, run_verdict
from cipherwatt.analysis.footprint import CONFIGURATION, Footprint, footprint_table
from cipherwatt.analysis.results import RunResult
from cipherwatt.gui.dialogs.basic import show
from cipherwatt.gui.text_table import TextTable
from cipherwatt.gui.widgets import file_viewer, label


def show_fit(parent: QWidget, results: Sequence[RunResult]) -> None:
    """Open a dialog that says which boards each setup fits."""
    if (section := fit_section(results)) is None:
        return
    table, (titles, *texts) = TextTable(TITLE), section.table.texts()
    table.fill(titles, texts)
    table.setMinimumSize(900, 220)
    findings = (label(text, "strong", wrap=True) for text in section.findings)
    show(parent, TITLE, *findings, table, label(" ".join(section.table.notes), "muted", wrap=True))


def show_footprint(parent: QWidget, result: RunResult, own: Footprint) -> None:
    """Open a dialog with the verdict, and a tab each for the modules and the configuration."""
    table, modules = footprint_table(own), TextTable("Flash and RAM by module")
    titles, *texts = table.texts()
    modules.fill(titles, texts)
    modules.header().setStretchLastSection(False)
    modules.align_right(1, 2)
    tabs = QTabWidget()
    tabs.setMinimumSize(560, 400)
    tabs.addTab(modules, "Modules")
    if configuration := result.run.info.provenance.get(CONFIGURATION):
        tabs.addTab(file_viewer(str(configuration)), "Configuration")
    verdict = label(run_verdict(result, own), "strong", wrap=True)
    show(parent, TITLE, verdict, tabs, label(" ".join(table.notes), "muted", wrap=True))

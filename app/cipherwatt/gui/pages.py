"""The pages in the middle of the window, and their tabs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

from PySide6.QtCore import Signal
from PySide6.QtGui import QImage, QImageWriter
from PySide6.QtWidgets import QStackedWidget, QTabBar, QWidget

from cipherwatt.files.access import replacing
from cipherwatt.model.errors import InputError
from cipherwatt.model.run import Run

ANALYSING = "Analysing the runs…"
PNG = "PNG image (*.png)"
DRAWING = f"{PNG};;SVG drawing (*.svg)"
CHART = f"PDF, one column wide (*.pdf);;{DRAWING}"


@dataclass(frozen=True)
class PictureFile:
    """A name to suggest, the kinds of file to offer, and what writes one on any thread."""

    name: str
    kinds: str
    write: Callable[[Path], object]


def write_picture(picture: QImage, svg: bytes | None, path: Path) -> None:
    """Write the image or the SVG, as the file's extension says."""
    endings = [".png"] if svg is None else [".png", ".svg"]
    if path.suffix.lower() not in endings:
        fix = f"Use a name that ends in {' or '.join(endings)}."
        raise InputError("This view cannot be saved in that format.", fix, code="unknown-format")
    with replacing(path, overwrite=True) as draft:
        if svg is not None and path.suffix.lower() == ".svg":
            draft.write_bytes(svg)
        elif not QImageWriter(str(draft), b"png").write(picture):
            raise OSError("the picture could not be written")


class View(QWidget):
    """The content of a page."""

    drawn = Signal()
    """`shown_runs` may have changed."""

    @property
    def shown_runs(self) -> Sequence[Run]:
        """The runs whose figures are in view. The window marks them if any is simulated."""
        return ()

    def picture(self) -> QImage:
        """Return what Copy picture takes."""
        return self.grab().toImage()

    def picture_file(self) -> PictureFile:
        """Return how Save picture writes what is in view now."""
        return PictureFile("picture.png", PNG, partial(write_picture, self.picture(), None))


V = TypeVar("V", bound=View)


class Pages(QStackedWidget):
    """Shows one page at a time. The window places `tabs`."""

    changed = Signal()
    """Another page is in view, or other runs are."""

    def __init__(self) -> None:
        super().__init__()
        self.tabs = QTabBar()
        self._pages: list[Page[Any]] = []
        self.tabs.currentChanged.connect(self._turn)

    @property
    def view(self) -> View:
        """What is in view."""
        view: View = self._pages[self.tabs.currentIndex()].view
        return view

    def add(self, title: str, make: Callable[[], V]) -> "Page[V]":
        """Add a page. Its view is made on first use, so that the window starts quickly."""
        self._pages.append(page := Page(self, len(self._pages), make))
        self.tabs.addTab(title)
        return page

    def _turn(self) -> None:
        self.setCurrentWidget(self.view)
        self.changed.emit()


class Page(Generic[V]):
    """One page, for the commands that use it."""

    def __init__(self, pages: Pages, index: int, make: Callable[[], V]) -> None:
        self._pages, self._index, self._make = pages, index, make
        self.made: V | None = None

    @property
    def view(self) -> V:
        """Its view, made now if need be."""
        if self.made is None:
            self.made = self._make()
            self.made.drawn.connect(self._pages.changed)
            self._pages.addWidget(self.made)
        return self.made

    def show(self) -> V:
        """Switch to this page."""
        self._pages.tabs.setCurrentIndex(self._index)
        return self.view

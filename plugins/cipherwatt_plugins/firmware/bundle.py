"""A bundle: firmware images with their manifest."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path

from cipherwatt.plugin import InputError, data_folder, user_folder

_REINSTALL = "Install CipherWatt again."


@dataclass(frozen=True)
class Image:
    """Bytes and their place in flash."""

    name: str
    offset: int
    data: bytes

    @property
    def end(self) -> int:
        """The first offset after the image."""
        return self.offset + len(self.data)


def own_bundles() -> Path:
    """Return the folder of the images that were compiled from the user's builds."""
    return user_folder("cache") / "images"


def write_bundle(folder: Path, images: Iterable[Image], **facts: object) -> None:
    """Store images, and then their manifest."""
    folder.mkdir(parents=True, exist_ok=True)
    listed = []
    for image in images:
        (folder / image.name).write_bytes(image.data)
        digest = hashlib.sha256(image.data).hexdigest()
        listed.append({"file": image.name, "offset": image.offset, "sha256": digest})
    content = {"format": 1, **facts, "images": listed}
    (folder / "manifest.json").write_text(json.dumps(content, indent=2) + "\n")


def is_bundled(name: str) -> bool:
    """Whether there is a bundle of this name."""
    return (data_folder("firmware_bundles") / name).is_dir()


class Bundle:
    """A folder of `firmware_bundles`, or one that was built on this computer."""

    def __init__(self, name: str | Path) -> None:
        self._folder = data_folder("firmware_bundles") / name
        try:
            manifest = json.loads((self._folder / "manifest.json").read_bytes())
            self.digest: str = manifest["source_digest"][:16]
            """What the firmware answers HELLO with."""
            self.features = tuple(manifest["features"])
            self.compiler: str = manifest["compiler"]
            self._library_bytes: int = manifest.get("library_bytes", 0)
            self._sizes: dict[str, str | int] = manifest.get("sizes", {})
            self._images = list(map(itemgetter("file", "offset", "sha256"), manifest["images"]))
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"The firmware bundle '{name}' cannot be read.", _REINSTALL, code="file-damaged"
            ) from error

    def images(self) -> list[Image]:
        """Read the images, the application last, and check them against the manifest."""
        images = []
        for name, offset, digest in self._images:
            path = self._folder / name
            data = path.read_bytes() if path.is_file() else b""
            if hashlib.sha256(data).hexdigest() != digest:
                raise InputError(
                    f"The firmware image {path} is damaged.", _REINSTALL, code="file-damaged"
                )
            images.append(Image(name, offset, data))
        return images

    def provenance(self) -> dict[str, str | int]:
        """Say which application this is."""
        name, _, digest = self._images[-1]
        size = (self._folder / name).stat().st_size
        library = {"library_flash_bytes": self._library_bytes} if self._library_bytes else {}
        found = {"image_sha256": digest, "flash_bytes": size, "compiler": self.compiler, **library}
        return found | self._sizes

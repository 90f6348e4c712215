"""The pinned sources of the C libraries, which crates on crates.io carry."""

import hashlib
import tarfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from cipherwatt.plugin import CipherWattError, Job, replacing

_REGISTRY = "https://static.crates.io/crates"
_PIECE_BYTES = 1 << 16
_MOST_BYTES = 1 << 27
_TIMEOUT_S = 20
_OWN_SOURCE = "Check the connection, or name the library's folder in your SDK with --source."


@dataclass(frozen=True)
class Crate:
    """`inside` is the library's folder in the crate."""

    name: str
    version: str
    sha256: str
    inside: str

    def fetch(self, folder: Path, job: Job) -> Path:
        """Return the crate's file in `folder`. It is downloaded unless it is there and intact."""
        path = folder / f"{self.name}-{self.version}.crate"
        if path.is_file() and self._is(path.read_bytes()):
            return path
        if not self._is(data := self._download(f"{_REGISTRY}/{self.name}/{path.name}", job)):
            cause = f"The download of {path.name} does not have the expected SHA-256."
            raise CipherWattError(cause, _OWN_SOURCE, code="download-failed")
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(path, overwrite=True) as draft:
            draft.write_bytes(data)
        return path

    def unpack(
        self, crate: Path, folder: Path, wanted: Callable[[str], bool] = lambda name: True
    ) -> None:
        """Write the library's files from the fetched `crate` into `folder`."""
        prefix = f"{self.name}-{self.version}/{self.inside}/"
        with tarfile.open(crate) as archive:
            for member in archive:
                name = member.name.removeprefix(prefix)
                if name != member.name and wanted(name) and (file := archive.extractfile(member)):
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    (folder / name).write_bytes(file.read())

    def _is(self, data: bytes) -> bool:
        return hashlib.sha256(data).hexdigest() == self.sha256

    def _download(self, url: str, job: Job) -> bytes:
        import urllib.request  # Slow to import, and seldom needed.
        from http.client import HTTPException

        data = bytearray()
        try:
            with urllib.request.urlopen(url, timeout=_TIMEOUT_S) as reply:
                size = int(reply.headers.get("Content-Length", 0))
                while (piece := reply.read(_PIECE_BYTES)) and len(data) < _MOST_BYTES:
                    job.check()
                    data += piece
                    job.progress(f"Downloading {self.name}", len(data) / size if size else None)
        except (OSError, HTTPException) as error:
            cause = f"The library's source cannot be downloaded from {url}: {error}."
            raise CipherWattError(cause, _OWN_SOURCE, code="download-failed") from error
        return bytes(data)


MBEDTLS_CRATE = Crate(
    "mbedtls-rs-sys", "0.3.1",
    "ed3d6fe75492994df511a63da8de669a0c59938ada3345e3d4756aec095d2ffb", "mbedtls",
)  # fmt: skip
WOLFSSL_CRATE = Crate(
    "wolfssl-sys", "5.3.0",
    "e04fb531435ec8ba1852ee9df66ab351cdb1e3aec1da4013787ae93efa3adac6", "wolfssl-src",
)  # fmt: skip

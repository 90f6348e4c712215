"""Marked secrets, and the search for them."""

import base64
import gzip
import json
import zipfile

import h5py
from cryptography.hazmat.primitives.asymmetric import ec

from support.servers import key_text

MARK = "m4rked-S3cret-7f3a9c"
KEY = ec.generate_private_key(ec.SECP256R1())
KEY_TEXT = key_text(KEY)
BODY = KEY_TEXT.splitlines()[1:-1]


def files_in(folder):
    """Return the content of all files in a folder and in its archives and sessions, by name."""
    found = {}
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        found[path] = path.read_bytes()
        if path.suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                found |= {path / name: archive.read(name) for name in archive.namelist()}
        if path.suffix == ".h5" and h5py.is_hdf5(path):
            found |= lists_in(path)
    return found


def lists_in(session):
    """Return a session's compressed lists as text, and the bytes of its captures."""
    found = {}

    def unpack(name, table):
        if name.endswith(".jsonl.gz"):
            found[session / name] = text = gzip.decompress(table[:].tobytes())
            items = map(json.loads, text.splitlines())
            packets = (packet for item in items for packet in item.get("packets", ()))
            found[session / name / "bytes"] = b"".join(base64.b64decode(p["data"]) for p in packets)

    with h5py.File(session, locking=False) as file:
        file.visititems(unpack)
    return found


def assert_clean(places):
    mark, number = MARK.encode(), KEY.private_numbers().private_value.to_bytes(32)
    traces = [base64.b64encode(mark), BODY[0][-16:].encode(), BODY[1][:24].encode()]
    for secret in (mark, number):
        traces += [secret, secret.hex().encode(), secret.hex(" ").encode()]
    for place, content in places.items():
        data = content.encode() if isinstance(content, str) else content
        for trace in traces:
            at = data.find(trace)
            assert at < 0, (place, data[max(at - 200, 0) : at + 100])

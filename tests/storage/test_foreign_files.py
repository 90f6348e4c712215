"""Sessions that another program has rearranged, and files that are not to be trusted."""

import random
import shutil

import h5py
import pytest

from cipherwatt.model.errors import InputError, StorageError
from cipherwatt.storage.session import open_session
from cipherwatt.storage.writer import SessionWriter
from support.benches import cli
from support.sessions import INFO, assert_same_figures, ramp, save
from support.synthetic import make_run


def rearranged(path, **layout):
    """Store the samples as another program might."""
    with SessionWriter.create(path) as writer:
        writer.add_samples(writer.begin_run(INFO), ramp(0, 5000))
    with h5py.File(path, "r+") as file:
        for name in ("time_s", "current_a", "voltage_v", "flags"):
            values = getattr(ramp(0, 5000), name)
            del file["runs/0001"][name]
            file["runs/0001"].create_dataset(name, data=values, **layout)
    return path


def test_a_session_with_other_chunks_is_read_and_added_to(tmp_path):
    path = rearranged(tmp_path / "s.h5", chunks=(700,), maxshape=(None,), fillvalue=7)
    with SessionWriter.append(path) as writer:
        for first in (5000, 5300, 9000):
            writer.add_samples(1, ramp(first, {5000: 5300, 5300: 9000, 9000: 9010}[first]))
            writer.commit()
        assert_same_figures(writer.run(1).trace, ramp(0, 9010), 0)
    with open_session(path) as session:
        assert_same_figures(session.runs[0].trace, ramp(0, 9010), 0)


def test_a_session_that_cannot_grow_is_read_and_says_so(tmp_path):
    path = rearranged(tmp_path / "s.h5")
    writer = SessionWriter.append(path)
    writer.add_samples(1, ramp(5000, 6000))
    with pytest.raises(StorageError, match="Another program has rearranged"):
        writer.close()
    with open_session(path) as session:
        assert_same_figures(session.runs[0].trace, ramp(0, 5000), 0)


def replace_current(make):
    def change(file):
        del file["runs/0001/current_a"]
        make(file["runs/0001"])

    return change


TAMPERINGS = {
    "newer": (lambda f: f.attrs.modify("format_version", 99), "Upgrade CipherWatt"),
    "foreign": (lambda f: f.attrs.__delitem__("format"), "not a CipherWatt session"),
    "external link": (
        replace_current(
            lambda g: g.update(current_a=h5py.ExternalLink("other.h5", "runs/0001/current_a"))
        ),
        "is a link",
    ),
    "soft link": (
        replace_current(lambda g: g.update(current_a=h5py.SoftLink("/runs/0001/voltage_v"))),
        "is a link",
    ),
    "external data": (
        replace_current(
            lambda g: g.create_dataset("current_a", (9,), "f4", external=[("other.h5", 0, 36)])
        ),
        "another file",
    ),
    "huge": (
        replace_current(lambda g: g.create_dataset("current_a", (10**12,), "f4", chunks=(9,))),
        "more rows than the file holds",
    ),
    "short column": (lambda f: f["runs/0001/flags"].resize((5,)), "differ in length"),
    "no info": (lambda f: f["runs/0001"].__delitem__("info"), "info is missing"),
}


@pytest.mark.parametrize("kind", TAMPERINGS)
def test_an_untrustworthy_file_is_refused_and_left_alone(tmp_path, kind):
    change, message = TAMPERINGS[kind]
    path = save(tmp_path / "s.h5", make_run())
    shutil.copy(path, tmp_path / "other.h5")
    with h5py.File(path, "r+") as file:
        change(file)
    before = path.read_bytes()
    for opening in (open_session, SessionWriter.append):
        with pytest.raises(InputError, match=message):
            opening(path)
    assert path.read_bytes() == before


@pytest.mark.slow
def test_damage_anywhere_gives_a_result_or_a_sentence(tmp_path):
    whole, generator = save(tmp_path / "s.h5", make_run(count=3)).read_bytes(), random.Random(0)
    filled, statuses = [index for index, byte in enumerate(whole[:12_000]) if byte], set()
    for attempt in range(120):
        data = bytearray(whole[: generator.randrange(len(whole))] if attempt < 10 else whole)
        for place in generator.sample(filled, 2):
            data[place : place + 1] = generator.randbytes(1)
        (tmp_path / "bad.h5").write_bytes(data)
        status, _, err = cli("show", tmp_path / "bad.h5")
        assert status in (0, 2), err
        statuses.add(status)
    assert 2 in statuses

"""The profile by function, against the board's own figures and against single steps."""

import os
import random
import struct
from collections import Counter
from functools import partial

import pytest
from tools.firmware import symbols
from unicorn import UC_HOOK_CODE

import cipherwatt
from cipherwatt.analysis.functions import breakdown
from cipherwatt.analysis.results import analyse
from cipherwatt.plugin import FunctionProfile, data_folder
from cipherwatt_plugins.building import modules
from cipherwatt_plugins.firmware.bundle import Bundle
from cipherwatt_plugins.firmware.symbols import Symbols, find
from cipherwatt_plugins.virtual import image, machine
from cipherwatt_plugins.virtual.cpu import Cpu
from cipherwatt_plugins.virtual.flash import Flash
from cipherwatt_plugins.virtual.profiling import call_tree
from support.benches import bench_on, catalog, cli, outcomes, virtual_bench
from support.offered import draw, takes_long

SEEDS = range(*map(int, os.environ.get("CIPHERWATT_SEEDS", "5:20").split(":")))
CODE, RAM, REGISTERS = image.CODE_ADDRESS, 0x20000000, 0x40000000
NOP, RETURN, RETURN_BY_T0 = 0x13, 0x8067, 0x28067
RA, T0 = 1, 5


def jump(link, offset):
    bits = offset >> 20 & 1, offset >> 1 & 0x3FF, offset >> 11 & 1, offset >> 12 & 0xFF
    return bits[0] << 31 | bits[1] << 21 | bits[2] << 20 | bits[3] << 12 | link << 7 | 0x6F


def traced(functions):
    """Each function gets 64 bytes. A pair is a jump: its link register, and its target."""
    words = []
    for body in functions.values():
        for word in [*body, *[NOP] * (16 - len(body))]:
            words.append(word if isinstance(word, int) else jump(word[0], word[1] - 4 * len(words)))
    code, cpu = struct.pack(f"<{len(words)}I", *words), Cpu("rv32imc")
    cpu.map_memory(CODE, code, writable=False)
    cpu.map_memory(RAM, bytes(4096), writable=True)
    cpu.start(CODE, RAM + 4096)
    names = list(functions)
    known = Symbols(list(range(0, len(code), 64)), names, names, RAM, 0, 1)
    return cpu, call_tree.CallTree(cpu, known, len(code)), names


def stacks(tree, names):
    """Return the calls and the instructions of each stack."""
    paths = [""]
    for node in tree.nodes[1:]:
        paths.append(f"{paths[node['parent']]}/{names[node['function']]}")
    figures = zip(tree.nodes["calls"].tolist(), tree.nodes["counts"][:, 0].tolist(), strict=True)
    return dict(list(zip(paths, figures, strict=True))[1:])


PROGRAM = {
    "main": [NOP, (RA, 64), (RA, 128), (0, 4)],
    "framed": [(T0, 192), NOP, (0, 128)],  # It calls millicode, and ends in a tail call.
    "leaf": [NOP, NOP, RETURN],
    "save": [(0, 260)],  # Millicode jumps into the middle of more millicode.
    "save_fewer": [NOP, NOP, RETURN_BY_T0],
}


def test_tail_calls_and_millicode_return_to_the_right_stack():
    cpu, tree, names = traced(PROGRAM)
    cpu.run(1 + 15 * 100 + 1)
    found = stacks(tree, names)
    assert found.pop("/main")[0] == 1
    assert found == {
        "/main/framed": (100, 300),
        "/main/framed/save": (100, 100),
        "/main/framed/save/save_fewer": (100, 200),
        "/main/framed/leaf": (100, 300),
        "/main/leaf": (100, 300),
    }


@pytest.mark.parametrize("way", ["pause", "wait"])
def test_paused_and_waiting_instructions_reach_no_function(way):
    cpu, tree, names = traced(PROGRAM)
    cpu.run(1 + 15 * 10)
    stop = cpu.pause_counting if way == "pause" else partial(tree.phase.__setitem__, 0)
    stop(True)
    cpu.run(15 * 1000)
    stop(False)
    cpu.run(15 * 10)
    assert stacks(tree, names)["/main/framed/leaf"] == (20, 60)


def test_a_full_tree_gives_further_stacks_to_their_callers(monkeypatch):
    monkeypatch.setattr(call_tree, "MOST_NODES", 3)
    cpu, tree, names = traced(PROGRAM)
    cpu.run(1 + 15 * 100 + 1)
    found = stacks(tree, names)
    assert (list(found), found["/main/framed"][1]) == (["/main", "/main/framed"], 900)


@pytest.mark.parametrize("name", ["rv32imc", "rv32imc-og", "cortex-m0", "cortex-m0-wolfssl"])
def test_each_function_gets_the_instructions_that_single_steps_find_in_it(name):
    code, entry = image.load(Flash(1 << 20, Bundle(f"virtual-{name}").images()[0].data))
    cpu, known = Cpu(name.removesuffix("-og").removesuffix("-wolfssl")), find(code)
    cpu.map_memory(CODE, code, writable=False)
    cpu.map_memory(RAM, bytes(1 << 16), writable=True)
    written, steps = {}, Counter()
    cpu.map_registers(REGISTERS, lambda at: (1 << 16) * (at == 0x40), written.__setitem__)
    cpu.start(entry, RAM + (1 << 16))
    tree = call_tree.CallTree(cpu, known, len(code))
    cpu.uc.hook_add(UC_HOOK_CODE, lambda uc, address, *_: steps.update([address - CODE]))
    stepped, counted = Counter(), Counter()
    while 0x34 not in written:  # Until the firmware first sleeps.
        cpu.run(1)
    for offset, count in steps.items():
        stepped[max(at for at, start in enumerate(known.offsets) if start <= offset)] += count
    for node in tree.nodes[1:]:
        counted[int(node["function"])] += int(node["counts"][0])
    counted[int(tree.nodes[tree.node]["function"])] += cpu.state.counts[0] - cpu.state.entered[0]
    assert len(stepped) > 10
    assert counted == stepped


def recorded(settings, **constants):
    """Return the last of two transactions, and its profile."""
    build = catalog().resolve(settings).options
    with (
        virtual_bench(settings["board"], build=build, **constants) as virtual,
        bench_on(virtual.board_line.url) as bench,
    ):
        outcome = outcomes(bench, 2, **settings)[-1]
        if outcome.failure:
            raise outcome.failure
        return outcome, virtual.profile()


def check_sums(outcome, profile):
    # The board's clock counts whole microseconds, at each change of phase.
    rounding_s = 1e-6 * len(outcome.phases)
    assert profile.time_s == pytest.approx(outcome.counters.compute_s, rel=0.01, abs=rounding_s)
    whole = profile.time_s / profile.tick_s
    assert sum(module.rest_ticks for module in profile.modules) < 0.01 * whole
    in_stacks = sum(stack.self_ticks + stack.rest_ticks for stack in profile.stacks)
    assert in_stacks == pytest.approx(whole, rel=0.003)
    assert max(own.self_ticks + own.callee_ticks for own in profile.functions) < 1.003 * whole


def by_name(profile):
    return {function.name: function for function in profile.functions}


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_the_functions_add_up_to_the_computing_time(seed):
    rng = random.Random(seed)
    while True:
        settings = draw(rng.getrandbits(32))
        if settings["board"] == "local" or takes_long(catalog().resolve(settings)):
            continue
        try:
            outcome, profile = recorded(settings, computing_factor=rng.choice([1, 0.6, 1.7]))
        except cipherwatt.CipherWattError as error:
            if error.code not in ("out-of-memory", "board-buffer", "board-fragment"):
                raise
        else:
            break
    check_sums(outcome, profile)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "rows"),
    [
        (
            {"board": "virtual-esp32c6"},
            {"[ECC accelerator]", "[SHA accelerator]", "[cache misses]"},
        ),
        (
            {"board": "virtual-esp32c3", "workload": "mqtt", "link": "wifi", "sleep": "deep"},
            {"[Boot ROM and loader]", "[Wi-Fi's share of the core]", "[AES accelerator: driver]"},
        ),
        ({"board": "virtual-esp32c3", "secure_element": True}, {"[Secure element]"}),
    ],
)
def test_hardware_has_its_own_rows(settings, rows):
    outcome, profile = recorded(settings)
    check_sums(outcome, profile)
    assert rows <= set(by_name(profile))


@pytest.mark.slow
@pytest.mark.parametrize("board", ["virtual-nucleo-f091", "virtual-esp32c3"])
def test_a_hash_has_the_calls_that_its_length_needs(board):
    settings = {"workload": "primitive", "primitive": "sha256", "payload_bytes": 640}
    outcome, profile = recorded({"board": board, **settings})
    found, loops = by_name(profile), outcome.counters.operations
    assert found["mbedtls_sha256_finish"].calls == loops > 1
    blocks = found.get("soft_mbedtls_internal_sha256_process")
    if board == "virtual-esp32c3":  # These instructions only stand in for the accelerator.
        assert blocks is None
    else:
        assert (blocks.calls, profile.modules[blocks.module].name) == (11 * loops, "SHA-256")


@pytest.mark.slow
def test_the_profile_changes_no_figure(monkeypatch):
    monkeypatch.setattr(machine.secrets, "randbits", lambda bits: 7)
    settings = {"board": "virtual-esp32", "workload": "primitive", "primitive": "aes-gcm-encrypt"}
    (profiled, profile), (plain, none) = recorded(settings), recorded(settings, profiles=False)
    assert (profile is None, none) == (False, None)
    assert profiled.counters.operations == plain.counters.operations
    assert profiled.duration_s == pytest.approx(plain.duration_s, abs=1.1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    [
        ("--meter-set", "measuring_point=5 V"),
        ("--board", "virtual-esp32c3", "--set", "secure_element=true"),
        ("--workload", "mqtt", "--set", "link=wifi", "--set", "sleep=deep"),
    ],
)
def test_the_energy_is_that_of_the_samples_while_computing(tmp_path, words):
    assert cli("run", "--count", 1, "--out", tmp_path / "run.h5", *words)[0] == 0
    with cipherwatt.open_session(tmp_path / "run.h5") as session:
        (run,) = session.runs
        phases = [phase for phase in run.transactions[0].phases if not phase.waiting]
        parts = [run.trace.stats(phase.start_s, phase.end_s).energy_j or 0 for phase in phases]
        assert breakdown(run).energy_j == pytest.approx(sum(parts), rel=0.02)


@pytest.mark.slow
def test_a_cold_first_transaction_does_not_stand_for_the_run(tmp_path):
    words = "--key", "rsa2048", "--warmup", 0, "--count", 3, "--meter", "none"
    assert cli("run", "--out", tmp_path / "run.h5", *words)[0] == 0
    with cipherwatt.open_session(tmp_path / "run.h5") as session:
        (run,) = session.runs
        assert [own.transaction for own in run.attachments.of(FunctionProfile)] == [0, 1]
        assert breakdown(run).time_s == pytest.approx(analyse(run).median("compute_s"), rel=0.02)


def test_every_virtual_bundle_has_its_symbols_and_known_modules():
    for folder in data_folder("firmware_bundles").glob("virtual-*"):
        assert symbols.is_current(folder), "Run python -m tools.firmware."
        known = symbols.read(next(folder.glob("symbols-*")))
        assert [name for name in set(known.modules) if name.endswith((".c", ".a"))] == []


def test_an_image_of_the_user_has_no_symbols():
    assert find(b"other code") is None


def test_modules_come_from_the_link_map(tmp_path):
    (link_map := tmp_path / "image.map").write_text(
        " 8000000  8000000    50000     8 .text\n"
        " 8000000  8000000       2a     2         /a b/ecp_curves-0123456789ab.o:(.text.add32)\n"
        " 8000000  8000000       2a     1                 add32\n"
        " 800002a  800002a       10     4         /usr/lib/libc.a(memcpy.c.o):(.text)\n"
        " 800003a  800003a      100     4         /a b/serpent-0123456789ab.o:(.rodata.box)\n"
    )
    assert modules.sections(link_map) == [
        (0x8000000, 42, ".text.add32", "ECP"),
        (0x800002A, 16, ".text", "C library"),
        (0x800003A, 256, ".rodata.box", "serpent.c"),
    ]


@pytest.mark.slow
def test_a_function_uses_the_same_power_with_and_without_the_radio(tmp_path):
    for link in ("wire", "wifi"):
        words = "--workload", "https-client", "--set", f"link={link}", "--append"
        assert cli("run", "--count", 1, "--out", tmp_path / "run.h5", *words)[0] == 0
    with cipherwatt.open_session(tmp_path / "run.h5") as session:
        wire, wifi = ({c.name: c for c in breakdown(run).costs["module"]} for run in session.runs)
    powers_w = [own["Bignum"].energy_j / own["Bignum"].time_s for own in (wire, wifi)]
    assert powers_w[1] == pytest.approx(powers_w[0], rel=0.01)
    assert "Radio" not in wire and wifi["Radio"].energy_j > 0

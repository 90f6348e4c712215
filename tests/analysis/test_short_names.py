"""Runs shown together have short names, and each note is given once."""

from cipherwatt.analysis import run_columns
from cipherwatt.analysis.results import analyse
from cipherwatt.analysis.short_names import run_letter, shared_text, short_names, unnamed_settings
from support.synthetic import make_run


def connection(run_id, suite, version, **settings):
    info = {"negotiated": {"version": version}}
    settings = {"board": "virtual-esp32c3", "clock_mhz": 160} | settings
    return make_run(count=1, run_id=run_id, info=info, suite=suite, **settings)


def test_a_letter_follows_the_id():
    runs = [make_run(count=1, run_id=run_id) for run_id in (1, 26, 27, 703)]
    assert list(map(run_letter, runs)) == ["A", "Z", "AA", "AAA"]


def test_a_name_has_ordinary_words_and_what_is_shared_is_said_once():
    runs = [
        connection(5, "ECDHE-RSA-AES128-GCM-SHA256", "TLSv1.2", resumption=False),
        connection(2, "TLS_AES_128_GCM_SHA256", "TLSv1.3", resumption=True),
    ]
    assert short_names(runs) == ["E · TLS 1.2", "B · TLS 1.3, resumed"]
    assert shared_text(runs) == "Common to all runs: ESP32-C3, 160 MHz."


def test_two_suites_of_one_version_keep_their_names_and_a_user_s_name_stays():
    runs = [
        connection(1, "TLS_AES_128_GCM_SHA256", "TLSv1.3"),
        connection(2, "TLS_AES_256_GCM_SHA384", "TLSv1.3"),
        make_run(count=1, run_id=3, info={"name": "Mine"}),
    ]
    first, second, own = short_names(runs)
    assert ("AES_128" in first, "AES_256" in second, own) == (True, True, "Mine")


def test_a_setting_that_no_name_has_room_for_gets_a_column():
    runs = [
        make_run(count=1, run_id=n + 1, **{name: n >> bit & 1 for bit, name in enumerate("abcd")})
        for n in range(16)
    ]
    assert short_names(runs)[1] == "B · a 1, b 0, c 0"
    assert unnamed_settings(runs) == ["d"]


def test_a_warning_is_given_once_and_marks_its_rows():
    failed = {"status": "failed", "error": "No reply."}
    results = [
        analyse(make_run(run_id=n, clock_mhz=n, info=failed if n > 1 else None)) for n in (1, 2, 3)
    ]
    rows, warnings = run_columns.marked_rows(run_columns.shown_rows(results))
    assert [row.label for row in rows] == ["A · 1 MHz", "B · 2 MHz [1]", "C · 3 MHz [1]"]
    assert warnings == ["[1] The run's status is failed. No reply."]


def test_names_that_would_be_alike_say_how_their_runs_differ():
    rare, usual = dict.fromkeys("abc", 1), dict.fromkeys("abc", 0)
    suites = [("PSK-AES128-GCM-SHA256", "TLSv1.2"), ("TLS_AES_128_GCM_SHA256", "TLSv1.3")]
    runs = [
        connection(n + 1, *suites[n % 2], **(rare if n < 2 else usual | {"d": n})) for n in range(6)
    ]
    assert short_names(runs)[:2] == ["A · TLS 1.2 PSK, a 1, b 1", "B · TLS 1.3, a 1, b 1"]

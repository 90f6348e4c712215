"""Recommendations: like with like, nothing unsafe, and nothing left out in silence."""

from cipherwatt.analysis.advice import advise, best_trade_offs
from cipherwatt.analysis.results import analyse
from support.benches import catalog
from support.synthetic import make_run


def real(time_s, info=None, **settings):
    """A measured run of a setup as the bundled workloads rate it."""
    setup = catalog().resolve(settings)
    known = {"setup": setup, "security": catalog().security(setup), "origin": "measured"}
    return catalog().analyse(make_run(time_s, jitter=0, info=known | (info or {})))


def primitives(**times_s):
    return [
        real(time_s, workload="primitive", primitive=name.replace("_", "-"))
        for name, time_s in times_s.items()
    ]


def winners(advice):
    return [choice.best.run.info.setup.options["primitive"] for choice in advice.recommendations]


def test_the_recommendation_and_the_best_trade_offs():
    table = {
        "secp192r1": (0.1, 80),
        "rsa2048": (0.5, 112),
        "secp256r1": (0.2, 128),
        "secp384r1": (0.4, 192),
    }
    results = [
        analyse(make_run(time_s, bits=bits, key=key, jitter=0))
        for key, (time_s, bits) in table.items()
    ]
    best = best_trade_offs(results, "energy_j")
    assert [result.run.info.setup.key for result in best] == ["secp192r1", "secp256r1", "secp384r1"]
    [found] = advise(results, 112).recommendations
    assert found.headline == "At 112-bit security or more, the lowest-energy setup is A · P-256."
    assert (
        found.reasons[0] == "Energy per transaction: 70.0 mJ at 5 V, simulated, "
        "range unknown, not validated for this chip."
    )
    assert found.reasons[1].startswith("The next best is A · P-384: +100")
    weak = advise(results, 80).sentences()[0]
    assert "setup is A · P-192" in weak and "deprecated" in weak
    [none] = advise(results, 256).recommendations
    assert none.headline == "No setup here reaches 256-bit security."
    assert "is 192-bit" in none.reasons[0] and "--bits 192" in none.reasons[0]
    measured = [
        analyse(make_run(0.01 * n, bits=128, key=key, info={"origin": "measured"}))
        for n, key in ((2, "a"), (3, "b"))
    ]
    one, other = map(str, advise([*results, *measured], 128).recommendations)
    assert "P-256" in one and other.startswith("For measured") and "simulated" not in other


def test_only_what_does_one_job_is_compared_and_nothing_unsafe_wins():
    results = primitives(
        aes_ecb_encrypt=0.02, aes_cbc_encrypt=0.03, aes_ctr_encrypt=0.03, aes_gcm_encrypt=0.05,
        aes_ccm_encrypt=0.06, rsa_encrypt=0.01, hmac_sha1=0.02, hmac_sha256=0.04, sha256=0.03,
        sha3_256=0.05,
    )  # fmt: skip
    advice = advise(results, 112)
    assert winners(advice) == ["aes-gcm-encrypt", "sha256", "hmac-sha256"]
    left = {
        omitted.result.run.info.setup.options["primitive"]: omitted.reason
        for omitted in advice.left_out
    }
    assert left == {
        "aes-ecb-encrypt": "ECB shows the patterns in the data, and detects no tampering",
        "aes-cbc-encrypt": "without a MAC it detects no tampering",
        "aes-ctr-encrypt": "without a MAC it detects no tampering",
        "hmac-sha1": "SHA1 is retired for new designs",
        "rsa-encrypt": "no other run does the same job",
    }
    assert not {*best_trade_offs(results, "energy_j")} & {*results[:3], results[6]}
    assert winners(advise(results[:3], 0)) == []


def test_whatever_is_left_out_is_listed_with_its_reason():
    fast, slow = ({"conditions": {"baud": baud}} for baud in (921600, 115200))
    results = [
        real(0.3, fast),
        real(0.4, fast, key="secp384r1"),
        real(0.1, slow, baud=115200),
        real(0.02, fast, keep_alive=True),
        real(0.02, fast, suite="none"),
        real(0.05, fast, key="rsa2048"),
        real(0.05, fast | {"security": None}),
    ]
    advice = advise(results, 128)
    assert [choice.best for choice in advice.recommendations] == results[:1]
    assert [omitted.reason for omitted in advice.left_out] == [
        "it differs from the others in baud rate",
        "it differs from the others in keep alive",
        "it has no security at all",
        "it has less than 128-bit security",
        "its security level is unknown",
    ]
    assert "baud rate 115200 (35.0 mJ at 5 V)" in advice.left_out[0].label
    assert advice.omissions()[3] == "Excluded: 1 run. Reason: it has less than 128-bit security."


def test_a_pre_shared_key_wins_with_its_caveat():
    [found] = advise([real(0.3), real(0.05, suite="PSK-AES128-CCM8")], 128).recommendations
    assert "no forward secrecy" in found.reasons[1] and "8-byte tag" in found.reasons[1]

"""`server`, `server_chain` and `client_key`: what is offered, and what is rated."""

import ssl

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7

from cipherwatt.analysis.labels import label_parts, run_labels
from cipherwatt.analysis.setting_table import SettingTable
from cipherwatt.plugin import InputError, Job
from cipherwatt_plugins.firmware.retention import retained_bytes
from cipherwatt_plugins.net import pki
from cipherwatt_plugins.net.servers import catalogue, imitation
from cipherwatt_plugins.net.servers.chains import chain_in, shape_of
from cipherwatt_plugins.net.servers.profile import Certificate, Server
from support.benches import catalog, cli_json, succeed
from support.leaks import files_in
from support.servers import PEM, certificate, chain, key_text, key_usage
from support.synthetic import make_run

TLS13, RSA_SUITE = "TLS_AES_128_GCM_SHA256", "ECDHE-RSA-AES128-GCM-SHA256"
P256, P384 = (ec.generate_private_key(curve) for curve in (ec.SECP256R1(), ec.SECP384R1()))
OWN = """\
resumption = "unknown"
root = { key = "secp384r1" }
chain = [{ key = "secp256r1", hash = "sha384", bytes = 700 }]
"""


def resolve(**chosen):
    return catalog().resolve({"board": "virtual-esp32c3", "workload": "mqtt"} | chosen)


def texts(*keys, digest=None):
    return [link.public_bytes(PEM).decode() for link in chain(*keys, digest=digest)]


@pytest.fixture
def own_profile(tmp_path, monkeypatch):
    monkeypatch.setattr(catalogue, "own_folder", lambda: tmp_path)
    return tmp_path / "ours.toml"


@pytest.mark.parametrize(
    ("server", "suite", "key", "group"),
    [
        ("aws-iot", RSA_SUITE, "rsa2048", "secp256r1"),
        ("azure-iot", "ECDHE-RSA-AES256-GCM-SHA384", "rsa2048", "secp384r1"),
        ("lets-encrypt-rsa", "ECDHE-RSA-AES256-GCM-SHA384", "rsa2048", "x25519"),
        ("lets-encrypt-ecdsa", "ECDHE-ECDSA-AES256-GCM-SHA384", "secp256r1", "x25519"),
    ],
)
def test_the_defaults_are_what_a_stock_client_gets(server, suite, key, group):
    setup = resolve(server=server)
    assert (setup.suite, setup.key, setup.options["group"]) == (suite, key, group)
    assert setup.options["client_key"] == key
    assert "chain_length" not in setup.options


@pytest.mark.parametrize(
    ("chosen", "reason"),
    [
        ({"server": "aws-iot", "resumption": True}, "does not resume"),
        ({"server": "aws-iot", "key": "rsa3072"}, "signs with RSA-2048.*client_key"),
        ({"server": "aws-iot", "suite": "ECDHE-ECDSA-AES128-CCM"}, "signs with RSA-2048"),
        ({"server": "aws-iot", "suite": "TLS_AES_128_CCM_SHA256"}, "has no TLS_AES_128_CCM"),
        ({"server": "aws-iot", "suite": "PSK-AES128-CCM"}, "with certificates"),
        ({"server": "aws-iot", "suite": "none"}, "with certificates"),
        ({"server": "aws-iot", "suite": TLS13, "authentication": "psk"}, "with certificates"),
        ({"server": "aws-iot", "workload": "dtls"}, "not DTLS"),
        ({"server": "aws-iot", "workload": "https"}, "no setting 'server'"),
        ({"server": "aws-iot", "broker": "localhost"}, "Leave broker empty"),
        ({"server": "aws-iot", "server_chain": "chain.pem"}, "Leave server_chain empty"),
        ({"server": "azure-iot", "suite": TLS13}, "no TLS 1.3"),
        ({"server": "azure-iot", "group": "x25519"}, "no group x25519"),
        ({"server_chain": "missing.pem"}, "There is no file"),
        ({"client_key": "rsa2048", "client_certificate": False}, "Turn client_certificate on"),
        ({"client_key": "secp256r1", "workload": "https-client"}, "Turn client_certificate on"),
        ({"server": "lets-encrypt-ecdsa", "secure_element": True}, "Set group to secp256r1"),
        ({"client_key": "secp384r1", "group": "x25519"}, "cannot offer the curve secp384r1"),
        ({"client_key": "secp384r1", "board": "local"}, "cannot offer the curve secp384r1"),
        ({"client_key": "ml-dsa-44", "library": "mbedtls"}, "mbedTLS has no ml-dsa-44"),
        ({"client_key": "rsa2048", "secure_element": True}, "the board's key"),
    ],
)
def test_what_server_or_board_cannot_do_is_refused(chosen, reason):
    with pytest.raises(InputError, match=reason):
        resolve(**chosen)


def test_a_sweep_of_servers_is_named_by_them():
    def labels(*servers):
        setups = [resolve(server=name, client_key="secp256r1") for name in servers]
        return [list(parts.values()) for parts in label_parts(SettingTable(setups))]

    assert labels("aws-iot", "lets-encrypt-ecdsa") == [["AWS IoT Core"], ["Let's Encrypt ECDSA"]]
    assert [words[0] for words in labels("aws-iot", "built-in")] == [
        "AWS IoT Core",
        "built-in server",
    ]


@pytest.mark.parametrize(
    ("chosen", "label"),
    [
        ({"client_key": "secp256r1"}, "mqtt · P-256 · 160 MHz"),
        ({"server": "aws-iot"}, "mqtt · AWS IoT Core · RSA-2048 · 160 MHz"),
        (
            {"server": "aws-iot", "client_key": "secp256r1"},
            "mqtt · AWS IoT Core · RSA-2048 · 160 MHz · client key P-256",
        ),
    ],
)
def test_a_single_run_names_an_unusual_server_and_client_key(chosen, label):
    assert run_labels([make_run(0.1, info={"setup": resolve(**chosen)})]) == [label]


def test_an_older_setup_had_the_built_in_server_and_one_kind_of_key():
    assert not {"server", "server_chain", "client_key"} & resolve().stated_values().keys()


@pytest.mark.slow
def test_the_weakest_of_both_sides_and_the_chain_is_rated(tmp_path):
    def rated(**chosen):
        return catalog().security(resolve(**chosen))

    assert rated(client_key="rsa2048").bits == 112
    assert rated(client_key="rsa1024").deprecated
    assert rated(key="ml-dsa-44").quantum_safe_authentication
    assert not rated(key="ml-dsa-44", client_key="secp256r1").quantum_safe_authentication
    strong = {"server_chain": str(tmp_path / "chain.pem"), "group": "secp384r1"}
    for keys, digest, bits in [
        ((P384, P384), hashes.SHA384(), 192),
        ((P384, P384), hashes.SHA256(), 128),
        ((P384, P256), hashes.SHA384(), 128),
    ]:
        (tmp_path / "chain.pem").write_text(texts(*keys, digest=digest)[0])
        assert rated(**strong).bits == bits


def test_deep_sleep_keeps_the_real_root_and_the_clients_own_key():
    small, large = (
        retained_bytes(resolve(server="lets-encrypt-rsa", client_key=key).values())
        for key in ("secp256r1", "rsa2048")
    )
    assert 1391 + 500 < small - retained_bytes({}) < 1391 + 700
    assert large - small > 1300


def test_the_users_profile_is_offered_by_its_name(own_profile):
    own_profile.write_bytes(OWN.replace("\n", "\r\n").encode("utf-16"))
    assert resolve(server="Ours").key == "secp256r1"
    with pytest.raises(InputError, match="not known whether ours resumes"):
        resolve(server="ours", resumption=True)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("chain = [", "not valid TOML"),
        ("", "missing required field"),
        (OWN + "grups = []", "unknown field `grups`"),
        (OWN + "tls13 = 1", "Expected `object`"),
        (OWN.replace("secp384r1", "rsa2047"), "no key 'rsa2047'"),
        (OWN.replace("sha384", "sha1"), "no hash 'sha1'"),
        (OWN.replace("700", "70000"), "<= 16384"),
        (OWN.replace("700", "700, verified = false"), "sends only that"),
    ],
)
def test_a_wrong_profile_is_refused_and_leaves_the_others_usable(own_profile, text, reason):
    own_profile.write_text(text)
    with pytest.raises(InputError, match=f"ours.toml.*{reason}"):
        resolve(server="ours")
    assert resolve(server="aws-iot").key == "rsa2048"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_chain_reads_the_same_in_any_order_and_among_other_text(tmp_path, encoding):
    leaf, issuer, root = texts(P256, P384, P256, digest=hashes.SHA384())
    path, sizes = (
        tmp_path / "chain.pem",
        [len(ssl.PEM_cert_to_DER_cert(it)) for it in (leaf, issuer)],
    )
    path.write_text(
        f"{issuer}{key_text(P256)} 0 s:CN = localhost\n{leaf}{leaf}---\n", encoding, newline="\r\n"
    )
    sent, trusted = chain_in(str(path))
    assert sent == (
        Certificate("secp256r1", "sha384", sizes[0], name="localhost"),
        Certificate("secp384r1", "sha384", sizes[1], name="CA 1"),
    )
    assert trusted == Certificate("secp256r1", name="CA 2")
    path.write_text(root + leaf + issuer)
    with_root, trusted = chain_in(str(path))
    assert with_root[:2] == sent
    assert (with_root[2].verified, with_root[2].bytes) == (False, trusted.bytes)


def test_a_root_that_is_left_out_is_told_from_its_signature(tmp_path):
    roots = {
        "secp384r1": P384,
        "secp521r1": ec.generate_private_key(ec.SECP521R1()),
        "rsa1024": rsa.generate_private_key(65537, 1024),
    }
    for name, key in roots.items():
        (tmp_path / "chain.pem").write_text(texts(P256, key)[0])
        assert chain_in(str(tmp_path / "chain.pem"))[1].key == name


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: key_text(P256), "holds no certificate"),
        (lambda: texts(P256, P256, P256)[1], "no server certificates"),
        (lambda: texts(P256, P256)[0] + texts(P384, P256)[0], "2 server certificates"),
        (lambda: " 0 s:CN = a\n 1 s:CN = b\n" + texts(P256, P256)[0], "holds only 1.*showcerts"),
        (lambda: "".join(texts(P256, P256, P256)[:2])[:-90], "holds only 1"),
        (lambda: "".join(texts(*[P256] * 9)), "not a bundle of roots"),
        (lambda: texts(P256, P256, digest=hashes.SHA224())[0], "SHA224"),
        (lambda: texts(rsa.generate_private_key(65537, 1032), P256)[0], "kind rsa1032"),
    ],
)
def test_a_file_that_is_not_one_chain_is_refused(tmp_path, make, reason):
    (tmp_path / "chain.pem").write_text(make())
    with pytest.raises(InputError, match=reason):
        resolve(server_chain=str(tmp_path / "chain.pem"))


def test_a_root_alone_is_not_taken_for_a_self_signed_server(tmp_path):
    def shape(*extensions):
        own = certificate("Own", P256, "Own", P256, x509.BasicConstraints(True, None), *extensions)
        (tmp_path / "one.pem").write_bytes(own.public_bytes(PEM))
        return chain_in(str(tmp_path / "one.pem"))

    with pytest.raises(InputError, match=r"only the root certificate 'Own'.*server=aws-iot"):
        shape(key_usage(signs_certificates=True))
    named = x509.SubjectAlternativeName([x509.DNSName("localhost")])
    for extensions in ((), (key_usage(signs_certificates=True), named)):
        assert shape(*extensions)[0][0].name == "Own"


@pytest.mark.parametrize("form", ["PEM", "DER"])
def test_a_p7b_file_is_answered_with_the_command_that_converts_it(tmp_path, form):
    data = pkcs7.serialize_certificates(chain(P256, P256), getattr(Encoding, form))
    (tmp_path / "chain.p7b").write_bytes(data)
    with pytest.raises(InputError, match=f"PKCS #7.*pkcs7 -print_certs -inform {form}"):
        chain_in(str(tmp_path / "chain.p7b"))


def test_a_root_of_the_same_name_and_another_key_is_not_the_chains():
    leaf, root = (link.public_bytes(Encoding.DER) for link in chain(P256, P256))
    others = [
        chain(P256, key)[1].public_bytes(Encoding.DER)
        for key in (P384, rsa.generate_private_key(65537, 1024))
    ]
    assert shape_of("ours", [leaf], [*others, root], as_sent=True)[1].key == "secp256r1"
    for other in others:
        with pytest.raises(InputError, match="does not lead to that root"):
            shape_of("ours", [leaf], [other], as_sent=True)


def test_throwaway_certificates_have_the_shape_and_are_cached(monkeypatch):
    links = [
        Certificate("secp256r1", "sha512", 320),
        Certificate("secp384r1", "", 9000),
        Certificate("ed25519", "", 700, verified=False),
    ]
    server = Server(tuple(links), Certificate("ed25519", bytes=400))
    made = identity, trusted = imitation.imitation(server, Job())
    sent = [x509.load_der_x509_certificate(der) for der in identity.chain]
    assert list(map(pki.key_name, identity.chain)) == [link.key for link in links]
    assert list(map(len, identity.chain)) == pytest.approx([320, 9000, 700], abs=3)
    assert sent[0].signature_hash_algorithm.name == "sha512"
    root = x509.load_der_x509_certificate(trusted)
    sent[1].verify_directly_issued_by(root)
    assert isinstance(root.public_key(), ed25519.Ed25519PublicKey)
    monkeypatch.setattr(pki, "new_key", None)
    assert imitation.imitation(server, Job()) == made


@pytest.mark.slow
@pytest.mark.parametrize(
    "chosen",
    [
        {"server": "aws-iot", "client_key": "secp256r1", "suite": TLS13, "sleep": "deep"},
        {"server": "aws-iot", "client_key": "secp256r1", "secure_element": True},
        {"server": "aws-iot", "client_key": "secp256r1", "library": "wolfssl"},
        {"server": "aws-iot", "client_key": "secp256r1", "board": "local"},
        {"key": "ml-dsa-44", "client_key": "secp256r1"},
        {"client_key": "ed25519", "authentication": "raw-key"},
        {"client_key": "secp384r1", "library": "wolfssl"},
    ],
    ids=str,
)
def test_the_board_signs_with_the_client_key(virtual, chosen):
    outcome = succeed(virtual, **{"board": "virtual-esp32c3", "workload": "mqtt"} | chosen)
    assert outcome.negotiated["peer_key"] == chosen["client_key"]


@pytest.mark.slow
def test_a_board_that_serves_verifies_a_client_of_another_kind(virtual):
    chosen = {"board": "virtual-esp32c3", "workload": "https", "client_certificate": True}
    same, other = (succeed(virtual, **chosen, client_key=key) for key in ("same", "rsa2048"))
    assert other.negotiated["peer_key"] == "secp256r1"
    assert other.counters.bytes_received - same.counters.bytes_received > 500


@pytest.mark.slow
def test_a_chain_may_be_one_self_signed_certificate(virtual, tmp_path):
    (tmp_path / "own.pem").write_text(texts(P256)[0])
    chosen = {"board": "virtual-esp32c3", "workload": "https-client", "group": "secp256r1"}
    outcome = succeed(virtual, **chosen, server_chain=str(tmp_path / "own.pem"))
    assert "only with a bundle); root P-256" in outcome.negotiated["server_chain"]


@pytest.mark.slow
def test_a_run_stores_the_shape_and_not_the_key_in_the_file(tmp_path):
    path, session = tmp_path / "chain.pem", tmp_path / "run.h5"
    path.write_text(key_text(P256) + "".join(texts(P256, P256)))
    flags = ["--workload", "https-client", "--set", f"server_chain={path}", "--count", 1]
    cli_json("run", "--board", "virtual-esp32c6", *flags, "--out", session)
    shape = Server(*chain_in(str(path))).shape
    path.unlink()
    [run] = cli_json("show", session)["runs"]
    assert (run["ok"], run["negotiated"]["server_chain"]) == (1, shape)
    stored = b"".join(files_in(tmp_path).values())
    assert key_text(P256).splitlines()[1].encode() not in stored

"""`cipherwatt probe` and the imitation of AWS IoT, against servers on the loopback interface."""

import contextlib
import getpass
import ssl
import subprocess
import warnings

import pytest

from cipherwatt.plugin import InputError
from cipherwatt_plugins.net.servers import catalogue, probing
from cipherwatt_plugins.net.servers.chains import chain_in
from support.benches import catalog, cli, cli_json, free_port, is_listening, process, succeed, until
from support.real_chains import SENT, like_aws
from support.servers import server, web_page

tools = pytest.mark.tools


@pytest.fixture(autouse=True)
def profiles(tmp_path, monkeypatch):
    monkeypatch.setattr(catalogue, "own_folder", lambda: tmp_path / "servers")
    return tmp_path / "servers"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return like_aws(tmp_path_factory.mktemp("aws"))


@pytest.fixture(scope="module")
def mosquitto(files):
    """It requires a client certificate, as AWS IoT does."""
    port = free_port()
    lines = [
        f"user {getpass.getuser()}",
        f"listener {port} 127.0.0.1",
        "allow_anonymous true",
        "require_certificate true",
        "set_tcp_nodelay true",
        f"cafile {files / 'devices.pem'}",
        f"certfile {files / 'chain.pem'}",
        f"keyfile {files / 'server.key'}",
    ]
    (files / "conf").write_text("\n".join(lines) + "\n")
    with process("/usr/sbin/mosquitto", "-c", files / "conf"):
        until(lambda: is_listening(port))
        yield f"localhost:{port}"


@contextlib.contextmanager
def s_server(files, *flags):
    port, own = free_port(), ["-cert", files / "device.pem", "-key", files / "device.key"]
    with process("openssl", "s_server", "-accept", f"127.0.0.1:{port}", "-www", *own, *flags):
        until(lambda: is_listening(port))
        yield f"127.0.0.1:{port}"


def sizes(files):
    return [len(ssl.PEM_cert_to_DER_cert((files / f"{name}.pem").read_text())) for name in SENT]


@tools
def test_aws_iot_costs_what_its_chain_costs_on_mosquitto(files, mosquitto):
    def run(**settings):
        flags = [word for pair in settings.items() for word in ("--set", "{}={}".format(*pair))]
        # At the slowest clock, the time that mosquitto takes on a busy computer counts least.
        board = ["--board", "virtual-esp32c3", "--clock", 80, "--workload", "mqtt", "--count", 2]
        [found] = cli_json("run", *board, *flags)["runs"]
        names = ("time_s", "energy_j", "wire_bytes")
        return {name: found[name]["median"] for name in names}

    real = run(
        broker=mosquitto, key="rsa2048", broker_ca=files / "root.pem",
        broker_certificate=files / "device.pem", broker_key=files / "device.key",
    )  # fmt: skip
    imitated = run(server="aws-iot", client_key="secp256r1")
    print(real, imitated)
    assert imitated == pytest.approx(real, rel=0.1)


@tools
def test_pasted_output_of_s_client_is_a_chain(files, mosquitto, tmp_path):
    def pasted(*flags):
        words = ["openssl", "s_client", "-connect", mosquitto, *flags]
        (tmp_path / "out").write_bytes(subprocess.run(words, input=b"", capture_output=True).stdout)
        return tmp_path / "out"

    with pytest.raises(InputError, match="lists 4 certificates, and holds only 1"):
        chain_in(str(pasted()))
    sent, root = chain_in(str(path := pasted("-showcerts")))
    assert [link.bytes for link in sent] == sizes(files)
    assert all(link.verified for link in sent)
    assert (root.key, root.bytes) == ("rsa2048", 0)
    path.write_text(path.read_text() + (files / "root.pem").read_text())
    sent, root = chain_in(str(path))
    assert [link.verified for link in sent] == [True, True, False, False]
    assert root.name == "Sample Root CA 1"


@tools
def test_a_server_that_requires_a_certificate_shows_all_but_its_resumption(files, mosquitto):
    found = cli_json("probe", mosquitto)
    assert (found["name"], found["asks_client_certificate"]) == ("localhost", True)
    assert list(found["not_found"]) == ["resumption", "root"]
    for version in ("tls12", "tls13"):
        assert [link["bytes"] for link in found[version]["chain"]] == sizes(files)
        assert found[version]["resumption"] is None
    with pytest.raises(InputError, match="not known whether localhost resumes"):
        catalog().resolve({"workload": "mqtt", "server": "localhost", "resumption": True})

    own = ["--certificate", files / "device.pem", "--key", files / "device.key"]
    status, text, _ = cli("probe", mosquitto, *own, "--ca", files / "root.pem", "--force")
    assert (status, text.count("Resumption  yes"), text.count("only with a bundle")) == (0, 2, 4)
    assert "To use it: --set server=localhost --set certificate_bundle=none" in text
    assert "Not found" not in text
    setup = catalog().resolve({"workload": "mqtt", "server": "localhost", "resumption": True})
    assert setup.key == "rsa2048"


@tools
def test_the_profile_has_the_servers_own_order_and_limits(files):
    suites = ["ECDHE-ECDSA-CHACHA20-POLY1305", "ECDHE-ECDSA-AES128-CCM8"]
    cipher = ["-cipher", ":".join([*suites, "@SECLEVEL=0"]), "-groups", "P-384:X25519:P-256"]
    with s_server(files, "-tls1_2", "-serverpref", "-no_ticket", "-no_cache", *cipher) as address:
        found = cli_json("probe", address, "--name", "ours")
    assert (found["tls13"], found["asks_client_certificate"]) == (None, False)
    assert found["connections"] <= 9
    facts = [found["tls12"][name] for name in ("suites", "groups", "resumption")]
    assert facts == [suites, ["secp384r1", "x25519", "secp256r1"], False]
    chosen = {"workload": "https-client", "server": "ours"}
    setup = catalog().resolve(chosen)  # A stock client has no ChaCha20.
    assert (setup.suite, setup.options["group"]) == (suites[1], "secp384r1")
    with pytest.raises(InputError, match=r"no TLS 1\.3"):
        catalog().resolve(chosen | {"suite": "TLS_AES_128_GCM_SHA256"})


@tools
def test_a_server_that_sends_a_root_with_a_serial_number_of_zero_gives_no_warning(files, tmp_path):
    command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out root -subj /CN=Old"
    subprocess.run([*command.split(), "-set_serial", "0"], cwd=tmp_path, check=True)
    with (
        s_server(files, "-cert_chain", tmp_path / "root") as address,
        warnings.catch_warnings(action="error"),
    ):
        assert cli("probe", address, "--name", "old")[0] == 0


@tools
def test_a_server_with_tls_13_alone_is_probed_and_imitated(files, virtual):
    with s_server(files, "-tls1_3", "-groups", "P-256") as address:
        found = cli_json("probe", address, "--name", "ours")
    assert found["tls12"] is None
    assert (found["tls13"]["groups"], found["tls13"]["resumption"]) == (["secp256r1"], True)
    outcome = succeed(virtual, board="virtual-esp32c3", workload="https-client", server="ours")
    assert outcome.negotiated["suite"] == "TLS_AES_256_GCM_SHA384"


@tools
def test_a_server_with_only_cbc_suites_is_told_why_it_is_refused(files):
    with s_server(files, "-tls1_2", "-cipher", "ECDHE-ECDSA-AES128-SHA256") as address:
        status, _, errors = cli("probe", address)
    assert (status, "only CBC suites or RSA key exchange" in errors) == (1, True)


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["localhost"], "has no port"),
        (["me:sesame@localhost:1"], "without a user"),
        (["localhost:1", "--name", "../ours"], "another name"),
        (["localhost:1", "--name", "AWS-IoT", "--force"], "comes with CipherWatt"),
        (["localhost:1", "--name", "kept"], "already exists"),
        (["localhost:1", "--key", "device.key"], "--certificate"),
        (["localhost:1", "--ca", "missing.pem"], "There is no file"),
    ],
)
def test_bad_arguments_are_refused_before_any_connection(profiles, monkeypatch, words, reason):
    monkeypatch.setattr(probing, "Probe", None)
    profiles.mkdir()
    (profiles / "kept.toml").write_text("mine")
    status, _, errors = cli("probe", *words)
    assert (status, reason in errors, "sesame" in errors) == (2, True, False)
    assert [path.read_text() for path in profiles.iterdir()] == ["mine"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("serve", "reason"),
    [
        (web_page, "refused every suite"),
        (lambda connection: [connection.recv(4096) for _ in range(2)], "not finished a handshake"),
    ],
)
def test_a_port_without_tls_saves_nothing(profiles, monkeypatch, serve, reason):
    if serve is not web_page:
        monkeypatch.setattr(probing, "TIMEOUT_S", 0.5)
    with server(serve) as (port, _):
        status, _, errors = cli("probe", f"127.0.0.1:{port}")
    assert (status, reason in errors, list(profiles.iterdir())) == (1, True, [])

"""The runs of a product's sweep, with known figures."""

from cipherwatt.model.run import CHANGE, EVENT, OF
from support.benches import catalog
from support.synthetic import make_run

SENSOR = {"workload": "mqtt", "link": "wifi", "sleep": "deep", "period_s": 600, "qos": 0}


def product_run(run_id, time_s, name="", roles=(), **settings):
    """Its energy is in proportion to `time_s`. Other runs refer to it as "s/ID"."""
    setup = catalog().resolve(SENSOR | {"clock_mhz": 160} | settings)
    facts = {"sweep": f"s/{run_id}", "sleep_current_a": 1e-5, "model_error": 0.01, **dict(roles)}
    info = {"setup": setup, "security": catalog().security(setup), "provenance": facts}
    return make_run(time_s, count=2, jitter=0, noise_a=0, run_id=run_id, info=info | {"name": name})


def product_runs():
    """Clock against QoS. B is the best, and has an event (A) and a change that saves 10 % (D)."""
    change = {CHANGE: "no-delay", OF: "s/2"}
    return [
        product_run(1, 2.0, "update", {EVENT: "update/0", OF: "s/2"}, payload_bytes=4000),
        product_run(2, 0.2),
        product_run(3, 0.4, clock_mhz=80),
        product_run(4, 0.18, "Send without delay", change, tcp_nodelay=True),
        product_run(5, 0.22, qos=1),
        product_run(6, 0.44, clock_mhz=80, qos=1),
        product_run(
            7, 4.0, "update", {EVENT: "update/0", OF: "s/3"}, payload_bytes=4000, clock_mhz=80
        ),
    ]

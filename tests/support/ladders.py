"""A session whose ladders are known by hand."""

import numpy as np

from cipherwatt.bench.running.recorder import Recorder
from cipherwatt.model.events import Counters, Phase, Transaction
from cipherwatt.model.messages import Message, Messages
from cipherwatt.model.samples import Samples
from support.sessions import INFO

PHASES = (
    ("join", 0.0, 0.2, 0.100),
    ("key exchange", 0.2, 0.3, 0.040),
    ("wait", 0.3, 0.4, 0.020),
    ("verification", 0.4, 0.7, 0.040),
    ("send", 0.7, 0.702, 0.200),
    ("close", 0.702, 1.0, 0.010),
)
"""Name, start, end and current. The supply is 5 V."""


def messages(hello_bytes=200, reply="Certificate"):
    return (
        Message("ClientHello", "TLS", "sent", hello_bytes, 0.2, 0.3),
        Message(reply, "TLS", "received", 900, 0.3, 0.7),
        Message("GET", "HTTP", "sent", 60, 0.7, 0.702, encrypted=True),
    )


def record(writer, *each_messages):
    """Add a run with a transaction of 1 s for each set of messages, from 1 s on, every 2 s."""
    recorder = Recorder.begin(writer, INFO)
    time_s = np.arange(2000 * len(each_messages) + 1000) / 1000
    current_a, within_s = np.full(len(time_s), 0.005), (time_s - 1 + 1e-6) % 2
    for _, start_s, end_s, level_a in PHASES:
        current_a[(start_s <= within_s) & (within_s < end_s)] = level_a
    writer.add_samples(recorder.id, Samples.of(time_s, current_a, 5.0))
    for index, own in enumerate(each_messages):
        at_s = 1 + 2 * index
        phases = tuple(Phase(n, at_s + a, at_s + b, n == "wait") for n, a, b, _ in PHASES)
        counters = Counters(bytes_sent=sum(message.bytes for message in own))
        event = Transaction(at_s, at_s + 1, phases=phases, counters=counters)
        recorder.add(event, [Messages(messages=own)])
    recorder.update(status="complete")
    return recorder.run

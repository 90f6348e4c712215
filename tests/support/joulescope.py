"""pyjoulescope-driver with modelled instruments, written from its C source, version 2.3.4.

Topics, defaults, refusals and filter coefficients are from Jetperch's joulescope_driver:
`js110_usb.c`, `js110_sample_processor.c`, `js220_usb.c`, `js320_drv.c`, `downsample.c` and
`doc/js220.txt`. The filters inside the JS220 and JS320 are not published. Their full rate is ideal
here.
"""

import logging
import threading

import numpy as np

BLOCK_S = 0.05
"""A message is sent 20 times a second."""
SIGNALS = ("i", "v", "gpi/0", "gpi/1", "gpi/2", "gpi/3", "gpi/7")
_HALF_TAPS = {
    2: [
        754, -593, -5030, -1156, 14685, 11700, -28090, -40657, 35742, 96944, -17241, -182873,
        -60232, 289286, 249916, -395287, -692918, 474138, 2599603, 3691226,
    ],
    5: [
        -259, -587, -862, -823, -226, 1000, 2617, 4030, 4420, 3040, -389, -5338, -10366, -13391,
        -12343, -6052, 4947, 18034, 28870, 32567, 25431, 6752, -20049, -47528, -65874, -65882,
        -42474, 2391, 58598, 109371, 135433, 121005, 60011, -39474, -154307, -249777, -287196,
        -233937, -73317, 188510, 520909, 873334, 1185369, 1399935, 1476364,
    ],
}  # fmt: skip
_TAPS = {step: np.array(half + half[-2::-1]) / 2**23 for step, half in _HALF_TAPS.items()}
_RATES_HZ = [digit * 10**power for power in range(7) for digit in (1, 2, 5)][:-1]
_STREAMS = {f"s/{name}/ctrl": (0, 1) for name in ("i", "v", "gpi/0", "gpi/1")}
_MORE_INPUTS = {f"s/gpi/{number}/ctrl": (0, 1) for number in (2, 3, 7)}
"""Of the JS220 and JS320. 7 is the trigger input."""


def wideband(signal, first, count, factor):
    """Lower the rate of `signal(numbers)`. Output n is made when input (n + 1)·factor − 1 comes."""
    steps, left = [], factor
    while left > 1:
        steps.append(5 if left % 2 else 2)
        left //= steps[-1]
    needed = count
    for step in reversed(steps):
        needed = (needed - 1) * step + len(_TAPS[step])
    values = signal(np.arange(-needed, 0) + (first + count) * factor)
    for step in steps:
        values = np.convolve(values, _TAPS[step], "valid")[::step]
    return values


class Instrument:
    """`board(times_s)` gives the current, the voltage and the marker, which is wired to `pin`.

    `others` gives the levels of other pins, each as a function of time.
    Each topic has its values, of which the first is the default.
    """

    def __init__(self, board, pin=0, others=None):
        self.board, self.pin, self.others = board, pin, others or {}
        self.values = {topic: options[0] for topic, options in self.topics.items()}

    def publish(self, topic, value):
        if value not in self.topics.get(topic, ()):
            raise RuntimeError(f"jsdrv_publish failed 5 PARAMETER_INVALID | {topic}")
        self.values[topic] = value

    @property
    def powered(self):
        return self.values[self.switch] != "off"

    def message(self, name, block):
        sample_id, factor, data = self.samples(name, block)
        data = np.packbits(data, bitorder="little") if "gpi" in name else np.float32(data)
        return {
            "sample_id": self.first_id + sample_id,
            "sample_rate": self.clock_hz,
            "decimate_factor": factor,
            "data": data,
        }

    def signal(self, name, times_s):
        current_a, voltage_v, high = self.board(times_s)
        if "gpi" in name and int(name[4:]) in self.others:
            return self.others[int(name[4:])](times_s)
        if "gpi" in name:
            return high & (name == f"gpi/{self.pin}")
        return (current_a if name == "i" else voltage_v) * self.powered


class Js110(Instrument):
    """The inputs travel in the lowest bits of current and voltage, and pass the same filter."""

    kind, clock_hz, first_id, switch = "js110", 2_000_000, 0, "s/i/range/select"
    topics = _STREAMS | {
        "h/fs": _RATES_HZ[::-1],
        "s/i/range/select": ("auto", "off"),
        "s/v/range/select": ("15 V", "5 V"),
        "s/i/lsb_src": (0, 2, 3),
        "s/v/lsb_src": (0, 2, 3),
    }
    missing = range(0)
    """Samples that arrive as 0xFFFFFFFF."""
    lost_from, lost_packets = 0, 0
    """Packets of 126 samples that never arrive. The samples after them are numbered on."""

    def samples(self, name, block):
        factor = self.clock_hz // self.values["h/fs"]
        count = round(BLOCK_S * self.values["h/fs"])
        first, end = block * count, (block + 1) * count
        if "gpi" in name:  # A message ends with a whole byte.
            first, end = first // 8 * 8, end // 8 * 8
        data = wideband(lambda numbers: self._processed(name, numbers), first, end - first, factor)
        return first * factor, factor, data >= 0.5 if "gpi" in name else data

    def _processed(self, name, numbers):
        numbers = numbers + (numbers >= self.lost_from) * self.lost_packets * 126
        numbers = numbers - 63  # The sample processor's ring, which starts with missing samples.
        missing = (numbers < 0) | (numbers >= self.missing.start) & (numbers < self.missing.stop)
        if "gpi" not in name:
            return np.where(missing, np.nan, self.signal(name, numbers / self.clock_hz))
        source = self.values["s/i/lsb_src" if name == "gpi/0" else "s/v/lsb_src"]
        if not source:  # The converter's own lowest bit is noise.
            return np.random.default_rng(abs(numbers[0])).integers(0, 2, len(numbers))
        return self.signal(f"gpi/{source - 2}", numbers / self.clock_hz) & ~missing


class Js220(Instrument):
    """Only current and voltage are filtered, and `sample_id` is that of the newest input."""

    kind, clock_hz, first_id, switch = "js220", 2_000_000, 10**12, "s/i/range/mode"
    topics = (
        _STREAMS
        | _MORE_INPUTS
        | {
            "h/fs": _RATES_HZ[::-1],
            "s/i/range/mode": ("off", "auto", "manual"),
            "s/v/range/mode": ("auto", "manual"),
            "c/gpio/vref": (0, 1),
        }
    )
    input_factor = 1

    def samples(self, name, block):
        if "gpi" in name:
            count = round(BLOCK_S * self.clock_hz / self.input_factor)
            ids = (block * count + np.arange(count)) * self.input_factor
            # Nothing is wired to the Vref pin, so the inputs need the internal reference.
            levels = self.signal(name, ids / self.clock_hz) & (self.values["c/gpio/vref"] == 1)
            return int(ids[0]), self.input_factor, levels
        factor = max(1_000_000 // self.values["h/fs"], 1)
        count, ticks = round(BLOCK_S * 1e6 / factor), self.clock_hz // 1_000_000
        data = self.lowered(lambda us: self.signal(name, us / 1e6), block * count, count, factor)
        return ((block * count + 1) * factor - 1) * ticks, factor * ticks, data

    lowered = staticmethod(wideband)


class Js320(Js220):
    """It lowers the rate itself, by default with a plain mean, and refuses some factors."""

    kind, clock_hz = "js320", 16_000_000
    topics = Js220.topics | {"h/fs": (10**6, *(n for n in _RATES_HZ if 1000 <= n <= 250_000))}
    topics |= {"s/gpi/+/dwnN/mode": (2, 0, 1, 3), "s/gpi/+/dwnN/N": (16, 16_000)}

    @property
    def input_factor(self):
        return self.values["s/gpi/+/dwnN/N"] if self.values["s/gpi/+/dwnN/mode"] else 1

    @staticmethod
    def lowered(signal, first, count, factor):
        return signal(first * factor + np.arange(count * factor)).reshape(count, factor).mean(1)


class Library:
    """`pyjoulescope_driver.Driver`. Instruments are given by their serial numbers."""

    def __init__(self, instruments):
        self.instruments = {f"u/{it.kind}/{number}": it for number, it in instruments.items()}
        self.path, self.listeners, self.closed = None, {}, []
        self.log_level = "off"
        self.is_live = False
        """Whether a thread sends the messages in real time. If not, the test calls `send`."""
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._stream, daemon=True)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.closed.append("library")

    def device_paths(self):
        return sorted(self.instruments)

    def open(self, path, mode):
        self.path = path
        if self.is_live:
            self._thread.start()

    def close(self, path):
        self._closing.set()
        if self.is_live:
            self._thread.join()
        self.closed.append(path)

    def publish(self, topic, value):
        self.instruments[self.path].publish(topic.removeprefix(f"{self.path}/"), value)

    def subscribe(self, topic, flags, listener):
        self.listeners[topic] = listener

    def send(self, block, names=SIGNALS):
        instrument = self.instruments[self.path]
        for name in names:
            if instrument.values.get(f"s/{name}/ctrl"):
                topic = f"{self.path}/s/{name}/!data"
                self.listeners[topic](topic, instrument.message(name, block))

    def lose_packets(self, first, count):
        """A JS110's packets have 16-bit numbers, and its driver logs its own count in full."""
        instrument = self.instruments[self.path]
        instrument.lost_from, instrument.lost_packets = first * 126, count
        if self.log_level != "off":
            line = f"pkt_index skip: expected {first}, received {(first + count) & 0xFFFF}"
            logging.getLogger("jsdrv").warning(line)

    def _stream(self):
        block = 0
        while not self._closing.wait(BLOCK_S):
            self.send(block)
            block += 1

"""An ESP32-C3 that boots from its mask ROM: Unicorn's core with models of the registers used.

It checks behaviour, not speed: an instruction takes one cycle and the accelerators take none.
There is no radio. Offsets are those of the esp32c3 crate, which is made from Espressif's SVD file.
"""

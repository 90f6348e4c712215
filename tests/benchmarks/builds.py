"""How long `cipherwatt build` takes, beside the same compiler on the library's files alone."""

import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from cipherwatt.plugin import Job
from cipherwatt_plugins.building.images import LIBRARIES
from cipherwatt_plugins.building.origins import pinned_source
from cipherwatt_plugins.building.zig import Zig
from support.benches import COMMAND

ESPRESSIF = "IDE/Espressif/ESP-IDF/examples/wolfssl_client/components/wolfssl/include"


def seconds(work, *arguments):
    start_s = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start_s


def build(words):
    subprocess.run([*COMMAND, "build", *map(str, words)], check=True, capture_output=True)


def compile_alone(source, folder):
    """mbedTLS's default configuration needs an operating system, so this takes Suite B."""
    toolchain, config = Zig.of("rv32imc"), source / "configs" / "config-suite-b.h"
    flags = [*toolchain.compile_flags, f"-I{source / 'include'}", "-D__unix__"]
    flags.append(f'-DMBEDTLS_CONFIG_FILE="{config}"')
    files = [path for path in source.glob("library/*.c") if path.stem != "entropy_poll"]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(
            pool.map(lambda path: toolchain.compile(flags, path, folder / f"{path.stem}.o"), files)
        )


def builds(folder):
    mbedtls, wolfssl = (pinned_source(LIBRARIES[name], Job()) for name in ("mbedtls", "wolfssl"))
    (sdkconfig := folder / "sdkconfig.defaults").write_text('CONFIG_IDF_TARGET="esp32c3"\n')
    default = mbedtls / "include" / "mbedtls" / "mbedtls_config.h"
    cases = {
        "suite-b": ("--mbedtls-config", mbedtls / "configs" / "config-suite-b.h"),
        "psk": ("--minimal", "--workload", "mqtt", "--suite", "PSK-AES128-CCM8"),
        "stock-idf": ("--sdkconfig", sdkconfig),
        "default-o2": ("--mbedtls-config", default, "--optimisation", "O2"),
        "wolfssl-espressif": ("--wolfssl-settings", wolfssl / ESPRESSIF / "user_settings.h"),
        "wolfssl-all": ("--wolfssl-settings", wolfssl / "examples/configs/user_settings_all.h"),
    }
    print(f"The compiler alone, Suite B: {seconds(compile_alone, mbedtls, folder):.1f} s")
    for name, words in cases.items():
        first_s, again_s = (seconds(build, ("--name", name, *words)) for _ in range(2))
        print(f"{name}: {first_s:.1f} s, and unchanged {again_s:.2f} s", flush=True)

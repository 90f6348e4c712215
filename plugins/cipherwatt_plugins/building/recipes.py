"""Turns what a user gives into a recipe: a header, an sdkconfig or a setup."""

from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from cipherwatt.plugin import BuildRequest, InputError, Job, Profile, Setup, read_file, real_path
from cipherwatt_plugins.building import esp_idf_config
from cipherwatt_plugins.building.headers import Configuration, Options, name_of, with_references
from cipherwatt_plugins.building.images import LIBRARIES
from cipherwatt_plugins.building.library import Library, Target
from cipherwatt_plugins.building.mbedtls_build import default_options
from cipherwatt_plugins.building.minimal import minimal_options
from cipherwatt_plugins.building.origins import known_names, own_source, pinned_source
from cipherwatt_plugins.building.zig import Zig, zig_folder
from cipherwatt_plugins.crypto.libraries import MBEDTLS, WOLFSSL
from cipherwatt_plugins.firmware.builds import ABOUT_4
from cipherwatt_plugins.firmware.sdk import recipe as parts
from cipherwatt_plugins.firmware.sdk.choice import board_for, chip_of
from cipherwatt_plugins.firmware.sdk.options import not_modelled, sdk_of, uses
from cipherwatt_plugins.firmware.sdk.recipe import Recipe
from cipherwatt_plugins.firmware.sdk.sdkconfig import read_sdkconfig
from cipherwatt_plugins.firmware.sdk.stock import IDF_5, IDF_6, stock_values

_OF_THE_SETUP = (
    "workload", "suite", "key", "group", "authentication", "client_certificate", "client_key",
    "chain_length", "server", "resumption", "alpn", "max_fragment_bytes", "primitive",
    "payload_bytes",
)  # fmt: skip
"""The settings that a minimal build keeps as its defaults."""
_NOT_DYNAMIC = ("MBEDTLS_SSL_PROTO_DTLS", "MBEDTLS_SSL_VARIABLE_BUFFER_LENGTH")
_COMPILED = ("MBEDTLS_SSL_VARIABLE_BUFFER_LENGTH", "MBEDTLS_ECP_RESTARTABLE", "OPTIMIZATION_NONE")
_AS_CLANG = (
    "ESP-IDF compiles with GCC, and this build with clang, whose code differs in size and speed."
)


@dataclass(frozen=True)
class Draft:
    """A recipe that does not yet list its offers, and the options as the user wrote them."""

    recipe: Recipe
    users: Configuration


def minimal_draft(setup: Setup) -> Draft:
    """Return the smallest build for a setup, on the pinned source."""
    is_primitive = setup.workload == "primitive"
    own = (parts.PRIMITIVES,) if is_primitive else (parts.TLS,) if setup.suite != "none" else ()
    defaults = {name: value for name, value in setup.values().items() if name in _OF_THE_SETUP}
    library = LIBRARIES[MBEDTLS]
    recipe = Recipe(
        MBEDTLS, {}, parts=own, source_digest=library.crate.sha256, defaults=defaults,
        origin="the smallest configuration for one setup",
    )  # fmt: skip
    return _adapted(library, recipe, Configuration(minimal_options(setup)))


def draft_of(request: BuildRequest, profile: Profile, target: Target, job: Job) -> Draft:
    """Read the user's file. The library's source is fetched if need be."""
    zig_folder()
    name = request.mbedtls_config or request.wolfssl_settings or request.sdkconfig
    if name:
        read_file(name)  # A file that cannot be read is refused before anything is downloaded.
    library = LIBRARIES[WOLFSSL if request.wolfssl_settings else MBEDTLS]
    if request.source:
        source, digest = own_source(library, request.source)
    else:
        source, digest = pinned_source(library, job), library.crate.sha256
    version, toolchain = library.version(source), Zig.of(target.core)
    if request.minimal:
        draft = minimal_draft(request.minimal)
    elif request.sdkconfig:
        draft = _from_sdkconfig(real_path(name), profile, source, toolchain)
    else:
        folders = [real_path(folder) for folder in request.include]
        if absent := next((folder for folder in folders if not folder.is_dir()), None):
            raise InputError(
                f"There is no folder {absent}.", "Check --include.", code="file-missing"
            )
        users, kind = library.read(real_path(name), source, folders, toolchain, request.config_kind)
        users.options = _without_own_values(users.options, library, source)
        origin = f"the {kind} {real_path(name).name}"
        draft = _adapted(library, Recipe(library.name, {}, origin=origin), users)
    recipe = replace(
        draft.recipe, version=version, source=str(source) if request.source else "",
        source_digest=digest, origin_path=str(real_path(name)) if name else "",
        optimisation=request.optimisation or draft.recipe.optimisation,
    )  # fmt: skip
    return Draft(recipe, draft.users)


def _without_own_values(options: Options, library: Library, source: Path) -> Options:
    """Leave out the values that the library never reads. They may be the user's secrets."""
    valued = {name_of(key) for key, value in options.items() if value not in ("", "0", "1")}
    unknown = valued - known_names(library, source, valued)
    kept = {key: value for key, value in options.items() if name_of(key) not in unknown}
    return with_references(kept, options)


def _adapted(library: Library, recipe: Recipe, users: Configuration) -> Draft:
    options, replaced, notes = library.adapt(users.options)
    notes = [*users.notes, *notes]
    if users.missing:
        notes.insert(
            0,
            f"Not found, and taken as empty: {', '.join(users.missing)}. If options depend on "
            "them, name their folder with --include.",
        )
    replaced = [*recipe.replaced, *(name for name in replaced if name in users.lines)]
    return Draft(
        replace(recipe, options=options, replaced=tuple(replaced), notes=(*notes, *recipe.notes)),
        users,
    )


def _from_sdkconfig(path: Path, profile: Profile, source: Path, toolchain: Zig) -> Draft:
    config = read_sdkconfig(str(path), chip_of(profile))
    sdk = sdk_of(config) or IDF_5
    used = uses(config, sdk)
    defaults = {name: use.value for name, use in used.items()}
    values = stock_values(sdk) | defaults
    sizes = int(values["tls_in_bytes"]), int(values["tls_out_bytes"])
    users = esp_idf_config.configuration_of(
        config, path.name, default_options(source, toolchain), sizes
    )
    users.options["MBEDTLS_ECP_FIXED_POINT_OPTIM"] = "1" if values["fixed_point"] else "0"
    against = [name for name in _NOT_DYNAMIC if name in users.options]
    has_dynamic_buffers = values["dynamic_buffers"] and not against
    wanted = {
        parts.TLS: True,
        parts.PRIMITIVES: True,
        parts.CERTIFICATE_BUNDLE: values["certificate_bundle"] != "none",
        parts.DYNAMIC_BUFFERS: has_dynamic_buffers and "MBEDTLS_SSL_TLS_C" in users.options,
        parts.CARRIES_OF_4: sdk == IDF_6,
    }
    is_unoptimised = (
        "optimisation" in used
        and "CONFIG_COMPILER_OPTIMIZATION_NONE" in used["optimisation"].option
    )
    left = [line for line in not_modelled(config) if not any(own in line for own in _COMPILED)]
    notes = [_AS_CLANG, ABOUT_4 if sdk == IDF_6 else ""]
    notes.append(f"Not modelled from the sdkconfig: {', '.join(left)}." if left else "")
    if values["dynamic_buffers"] and against:
        notes.append(
            f"ESP-IDF turns dynamic buffers off with {against[0]}, and so does this build."
        )
    if 0 < config.major < 5:
        notes.append("It is from before ESP-IDF 5. Its mbedTLS 2 is slower than this one.")
    recipe = Recipe(
        MBEDTLS, {}, "O0" if is_unoptimised else str(values["optimisation"]),
        tuple(name for name, is_on in wanted.items() if is_on),
        origin=f"the sdkconfig {path.name}", defaults=defaults | board_for(config), sdk=sdk,
        replaced=tuple(esp_idf_config.drivers(config)), notes=tuple(filter(None, notes)),
    )  # fmt: skip
    return _adapted(LIBRARIES[MBEDTLS], recipe, users)

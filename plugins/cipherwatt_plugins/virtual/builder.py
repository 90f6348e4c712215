"""A virtual board's own builds: makes and stores them, and finds the image for a setup."""

import shutil
from dataclasses import replace
from pathlib import Path

import msgspec

from cipherwatt.plugin import (
    LEVELS,
    OUT_OF_MEMORY,
    Build,
    Builder,
    BuildRequest,
    InputError,
    Job,
    Profile,
    Setup,
    Values,
    replacing,
)
from cipherwatt_plugins.building import images
from cipherwatt_plugins.building.esp_idf_config import sdkconfig_lines
from cipherwatt_plugins.building.headers import header_text
from cipherwatt_plugins.building.library import Target
from cipherwatt_plugins.building.recipes import Draft, draft_of, minimal_draft
from cipherwatt_plugins.crypto.libraries import TITLES
from cipherwatt_plugins.firmware.bundle import Bundle
from cipherwatt_plugins.firmware.memory_offer import bundle_provenance
from cipherwatt_plugins.firmware.sdk.recipe import (
    CERTIFICATE_BUNDLE,
    FILE,
    MINIMAL,
    NAME,
    Recipe,
    builds_folder,
    chosen_recipe,
    is_minimal,
    stored_recipes,
)
from cipherwatt_plugins.firmware.sdk.stock import OWN, SDK, stock_values
from cipherwatt_plugins.virtual.model import Model

_SDKCONFIG = "sdkconfig.defaults"
_FOR_THE_USER = (
    "/* The smallest configuration of mbedTLS 3.6 for one setup, written by CipherWatt.\n"
    " * Add the options of your platform, such as its entropy source and its drivers. */\n"
)
_OF_ESP_IDF = (
    "# For ESP-IDF 5. It always has RSA and X.509, and its Wi-Fi may turn other options on again.\n"
)


def _target(profile: Profile) -> Target:
    model = Model.of(profile)
    return Target(model.core, bool(model.firmware.accelerators), model.firmware.real_core)


def own_image(profile: Profile, setup: Setup, job: Job) -> tuple[Bundle, Values] | None:
    """Return the image of a setup that runs a build, and what a run stores of that build."""
    recipe = (
        minimal_draft(setup).recipe if is_minimal(setup.options) else chosen_recipe(setup.options)
    )
    if recipe is None:
        if (name := setup.options.get(SDK.name, OWN)) in (choice.value for choice in SDK.choices):
            return None
        raise InputError(
            f"The build '{name}' has been removed.", "Build it again.", code="unknown-build"
        )
    bundle = images.image_of(recipe, _target(profile), job)
    needed, available = int(bundle.provenance()["static_ram_bytes"]), Model.of(profile).ram_bytes
    if needed > available:
        raise InputError(
            f"The build does not fit this board's RAM: its static data takes {needed:,} bytes, and "
            f"the board has {available:,}.",
            "`cipherwatt build` lists the modules that take it. Or choose a board with more RAM.",
            code=OUT_OF_MEMORY,
        )
    return bundle, _provenance(str(setup.options[SDK.name]), recipe)


def board_sizes(profile: Profile) -> Values:
    """Return what a build has to fit into."""
    model = Model.of(profile)
    return {"board_flash_bytes": model.flash_bytes, "board_ram_bytes": model.ram_bytes}


def _provenance(name: str, recipe: Recipe) -> Values:
    found = {
        "build_name": name,
        "build_digest": recipe.digest,
        "build_origin": recipe.origin,
        "build_optimisation": recipe.optimisation,
        "build_configuration": header_text(recipe.options),
    }
    if recipe.replaced:
        found["build_replaced"] = " ".join(recipe.replaced)
    if recipe.notes:
        found["build_note"] = f"The build {name}: {' '.join(recipe.notes)}"
    return found


class VirtualBuilder(Builder):
    """Stores each build's recipe. Its images are in the cache, and can be compiled again."""

    def build(self, request: BuildRequest, job: Job) -> Build:
        name, profile = _checked_name(request.name), self.board.profile
        if request.optimisation not in ("", *LEVELS):
            cause = f"There is no optimisation level '{request.optimisation}'."
            raise InputError(cause, f"Choose from: {', '.join(LEVELS)}.", code="invalid-value")
        target, old = _target(profile), stored_recipes().get(name)
        draft = draft_of(request, profile, target, job)
        recipe = draft.recipe
        if (
            old
            and not request.force
            and old.digest != recipe.digest
            and not (old.origin_path and old.origin_path == recipe.origin_path)
        ):
            cause = f"The build '{name}' exists, and was made from {old.origin}."
            raise InputError(cause, "Choose another name, or add --force.", code="file-exists")
        unchanged = images.compiled(recipe, target) is not None
        if unchanged and old and old.digest == recipe.digest:
            offers = old.offers
        else:
            offers = images.offers_of(recipe, target, job, draft.users)
        if not offers["workloads"]:
            raise InputError(
                f"Nothing can be measured with {recipe.origin}: it has no cipher suite and no "
                "primitive that CipherWatt knows.",
                "Check that it is the right file, and that its headers were found.",
                code="build-failed",
            )
        recipe = msgspec.structs.replace(recipe, offers=offers)
        bundle = images.image_of(recipe, target, job, draft.users)
        _store(name, Draft(recipe, draft.users), is_minimal=request.minimal is not None)
        sizes = {**bundle.provenance(), **_provenance(name, recipe), **board_sizes(profile)}
        sizes |= bundle_provenance(_bundle_of(recipe))
        return replace(_described(name, recipe), sizes=sizes, unchanged=unchanged)

    def builds(self) -> list[Build]:
        return [_described(name, recipe) for name, recipe in stored_recipes().items()]

    def remove(self, name: str) -> None:
        folder = builds_folder() / _checked_name(name)
        if not folder.is_dir():
            known = ", ".join(stored_recipes())
            fix = f"Choose from: {known}." if known else "No build has been made yet."
            raise InputError(f"There is no build '{folder.name}'.", fix, code="unknown-build")
        shutil.rmtree(folder)


def _bundle_of(recipe: Recipe) -> Values:
    """Return the choice of root certificates that a client with this build has by default."""
    return stock_values(recipe.sdk) | recipe.defaults if CERTIFICATE_BUNDLE in recipe.parts else {}


def _checked_name(given: str) -> str:
    if not NAME.fullmatch(name := given.strip().lower()):
        raise InputError(
            f"A build cannot be named '{given}'.",
            "Start with a letter, and use up to 40 letters, digits, hyphens and underscores.",
            code="invalid-value",
        )
    if name in (MINIMAL, *(choice.value for choice in SDK.choices)):
        cause = f"'{name}' is already a choice of the setting sdk."
        raise InputError(cause, "Choose another name.", code="invalid-value")
    return name


def _store(name: str, draft: Draft, is_minimal: bool) -> None:
    folder, header = builds_folder() / name, images.LIBRARIES[draft.recipe.library].header
    texts = {header: header_text(draft.recipe.options)}
    if is_minimal:
        texts[header] = _FOR_THE_USER + header_text(draft.users.options)
        texts[_SDKCONFIG] = _OF_ESP_IDF + "".join(
            f"{line}\n" for line in sdkconfig_lines(draft.users.options)
        )
    texts[FILE] = msgspec.json.format(msgspec.json.encode(draft.recipe)).decode()
    folder.mkdir(parents=True, exist_ok=True)
    for file, text in texts.items():
        with replacing(folder / file, overwrite=True) as path:
            path.write_text(text, "utf-8")
    for path in _files(folder):
        if path.name not in texts:
            path.unlink()


def _files(folder: Path) -> list[Path]:
    names = (*(library.header for library in images.LIBRARIES.values()), _SDKCONFIG)
    return [folder / name for name in names if (folder / name).is_file()]


def _described(name: str, recipe: Recipe) -> Build:
    offers = {
        kind: recipe.offers.get(kind, ()) for kind in ("workloads", "suites", "keys", "primitives")
    }
    return Build(
        name, f"{TITLES[recipe.library]} {recipe.version}", recipe.origin, recipe.optimisation,
        recipe.digest, offers, recipe.replaced, recipe.notes, tuple(_files(builds_folder() / name)),
    )  # fmt: skip

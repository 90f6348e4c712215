"""One primitive, looped on the board until it is long enough for the meter."""

from dataclasses import replace

from cipherwatt.plugin import (
    Board,
    Capabilities,
    Choice,
    Job,
    Primitives,
    Purpose,
    Security,
    Setting,
    Setup,
    Trait,
    Transactions,
    Values,
    Workload,
)
from cipherwatt_plugins.crypto.libraries import WOLFSSL, WOLFSSL_HAS
from cipherwatt_plugins.crypto.primitives import PRIMITIVES, Primitive
from cipherwatt_plugins.crypto.suites import GROUPS, KEYS, Key
from cipherwatt_plugins.firmware.host_settings import LOOP
from cipherwatt_plugins.firmware.settings import WORKLOAD, chosen_values, offered_options, option
from cipherwatt_plugins.workloads.choices import (
    chosen_library,
    key_choices,
    key_setting,
    library_setting,
    unsupported,
)

MESSAGE = replace(
    option("payload_bytes"),
    label="Message",
    default=1024,
    help="The size of the message.",
    advanced=False,
)
_DEFAULT = "ecdsa-sign"
_PRIMITIVE = Setting(
    "primitive", "Primitive", _DEFAULT, "What is computed.", traits=(Trait.IN_NAME, Trait.SUBJECT)
)
_USUAL_KEYS = ("secp256r1", "rsa2048")


def offered_keys(keys: dict[str, Key], capabilities: Capabilities) -> Setting:
    """Offer the keys of a primitive or scheme."""

    def refusal(key: Key) -> str:
        declared = key.name in capabilities.get("keys", ()) or key.name not in KEYS | GROUPS
        return "" if declared else unsupported(key.name, capabilities)

    default = next((name for name in _USUAL_KEYS if name in keys), next(iter(keys)))
    return key_setting(default, "The key, with its security level.", key_choices(keys, refusal))


def _library_setting(primitive: Primitive, capabilities: Capabilities) -> list[Setting]:
    if primitive.name not in WOLFSSL_HAS["primitives"]:
        return []
    if primitive.needs != "post-quantum" or "build" in capabilities:
        return library_setting(capabilities)
    title = f"{primitive.family.replace('-', '')}-native"
    text = "mbedTLS 3.6 has no post-quantum algorithms, so its image includes this library."
    native = Choice("native", title, text, traits=(Trait.IMPLIED,))
    return [
        replace(setting, default=native.value, choices=(native, *setting.choices[1:]))
        for setting in library_setting(capabilities)
    ]


class PrimitiveWorkload(Workload):
    """Each transaction's result is checked on the host."""

    title = "Primitive"
    description = "One operation, such as a signature or a hash, without a connection."
    needs = (Primitives,)

    def settings(self, capabilities: Capabilities, chosen: Values) -> tuple[Setting, ...]:
        supported = capabilities.get("primitives", ())
        choices = tuple(
            Choice(
                name,
                name,
                primitive.help,
                "" if name in supported else unsupported(name, capabilities),
            )
            for name, primitive in PRIMITIVES.items()
        )
        settings = [replace(_PRIMITIVE, choices=choices)]
        primitive = PRIMITIVES.get(str(chosen.get("primitive")), PRIMITIVES[_DEFAULT])
        library = _library_setting(primitive, capabilities)
        settings += library
        if library and chosen_library(capabilities, chosen) == WOLFSSL:
            curves = {"secp256r1", "secp384r1"} & set(capabilities["keys"])
            capabilities = {**capabilities, "keys": tuple(curves)}
        if primitive.keys:
            settings.append(offered_keys(dict(primitive.keys), capabilities))
        large = "large messages" in capabilities.get("options", ())
        message = replace(MESSAGE, maximum=1 << 20) if large else MESSAGE
        if primitive.name.startswith(("aes-ecb", "aes-cbc")):
            message = replace(message, multiple_of=16)
        if primitive.has_message:
            settings.append(message)
        return (*settings, *offered_options(WORKLOAD, "primitive", chosen), LOOP)

    def security(self, setup: Setup) -> Security:
        primitive = PRIMITIVES[str(setup.options["primitive"])]
        return replace(
            Security(primitive.keys[setup.key].bits if setup.key else primitive.bits),
            quantum_safe_key_exchange=primitive.family == "ml-kem",
            quantum_safe_authentication=primitive.family == "ml-dsa",
        )

    def purpose(self, setup: Setup) -> Purpose:
        primitive = PRIMITIVES[str(setup.options["primitive"])]
        return Purpose(primitive.job, ("payload_bytes",), primitive.unfit)

    def transactions(self, board: Board, setup: Setup, job: Job) -> Transactions:
        from cipherwatt_plugins.workloads.primitives.cases import forgeries, make_case

        primitive = PRIMITIVES[str(setup.options["primitive"])]
        service = board.service(Primitives)
        case = make_case(primitive, setup, service.board.element_key, job)
        options = chosen_values(WORKLOAD, setup.options)
        options.pop(MESSAGE.name, None)  # The message itself is among the inputs.
        return service.transactions(
            primitive.name,
            options | case.inputs,
            case.accepts,
            job,
            loop_s=float(setup.options["loop_s"]),
            forgeries=forgeries(primitive, case),
        )

"""What can be chosen: turns some choices into a whole form, or into a valid setup."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from cipherwatt.analysis.results import RunResult, analyse
from cipherwatt.bench.discovery.loading import Found
from cipherwatt.model.defaults import DEFAULTS
from cipherwatt.model.errors import InputError, suggestion
from cipherwatt.model.profile import Capabilities, Profile
from cipherwatt.model.run import Run
from cipherwatt.model.settings import Choice, Reason, Setting, Trait, Value, Values, refuse_unknown
from cipherwatt.model.setup import CLOCK, Security, Setup

DEFAULT_BOARD: str = DEFAULTS["board"]
_MOST_PASSES = 12
_BOARD = Setting("board", "Board", "", "The device under test.", traits=(Trait.IN_NAME,))
_WORKLOAD = Setting(
    "workload", "Workload", "", "What the board does in one transaction.", traits=(Trait.IN_NAME,)
)


@dataclass(frozen=True)
class Form:
    """The settings that apply, from the top, each with a value that works with those above it."""

    settings: tuple[Setting, ...]
    values: dict[str, Value]
    refused: dict[str, InputError]
    """For each choice that was replaced by a default, the reason."""

    @property
    def error(self) -> InputError | None:
        """Why the first refused choice cannot work."""
        return next(iter(self.refused.values()), None)

    @property
    def setup(self) -> Setup:
        """The setup that these values make."""
        return Setup.from_values(self.values).described_by(self.settings, self.values)


class Catalog(Found):
    """The boards, meters and workloads that are installed, and the setups that they allow."""

    @classmethod
    def load(cls) -> "Catalog":
        """Find the installed plugins and profiles, and the user's own."""
        catalog = cls()
        catalog.discover()
        return catalog

    def profile(self, board: str) -> Profile:
        """Return a board's profile, or raise an error that suggests one."""
        for name, profile in self.profiles.items():
            if name.lower() == board.strip().lower():
                return profile
        raise self.unknown("board", board, self.profiles)

    def form(self, chosen: Mapping[str, object]) -> Form:
        """Fill in a form. A choice that cannot work is replaced by the default."""
        given = {name: value for name, value in chosen.items() if isinstance(value, Value)}
        values: dict[str, Value] = {}
        # Each setting may follow from those above it, so repeat until nothing changes.
        for _ in range(_MOST_PASSES):
            before = values
            settings = tuple(self._declare(given | before))
            picks = {setting.name: _pick(setting, chosen) for setting in settings}
            values = {name: value for name, (value, _) in picks.items()}
            if values == before:
                break
        refused = {name: refusal for name, (_, refusal) in picks.items() if refusal}
        return Form(settings, values, refused)

    def resolve(self, chosen: Mapping[str, object]) -> Setup:
        """Fill in the defaults, or raise an `InputError` for the first choice that cannot work."""
        if "board" in chosen:
            self.profile(str(chosen["board"]))
        elif any(problem.name == DEFAULT_BOARD for problem in self.problems):
            self.profile(DEFAULT_BOARD)  # No real board may take its place unasked.
        form = self.form(chosen)
        if form.error:
            raise form.error
        profile = self.profile(str(form.values["board"]))
        plugin = self.boards[profile.plugin]
        if build := plugin.narrowed(profile, form.values).get("build"):
            usual = self.form({name: own for name, own in form.values.items() if name != "sdk"})
            if fixed := [name for name in chosen if name in usual.values.keys() - form.values]:
                cause = f"The build {build[0]} has no setting '{fixed[0]}': that is compiled in."
                fix = "Leave it out, or change it in the build's configuration."
                raise InputError(cause, fix, code="unknown-setting")
        for name in plugin.defaults(profile, form.values):
            if name in chosen and name not in form.values:
                cause = f"This setup has no setting '{name}', which needs other choices."
                fix = "The manual's page Settings names them, such as link=wifi or sleep=deep."
                raise InputError(cause, fix, code="unknown-setting")
        unknown = next((name for name in chosen if name not in form.values), None)
        for switch, value in form.values.items() if unknown else ():
            if value is False and unknown in self.form({**chosen, switch: True}).values:
                cause = f"This setup has no setting '{unknown}', since {switch} is off."
                raise InputError(cause, f"Turn {switch} on.", code="unknown-setting")
        refuse_unknown(chosen, form.values, "This setup has no setting")
        return form.setup

    def completed(self, stored: Values) -> dict[str, Value]:
        """Add to a stored setup what it had for newer settings whose default is now another."""
        values = dict(stored)
        while True:
            changed = (
                (setting.name, setting.implied)
                for setting in self.form(values).settings
                if setting.implied is not None and setting.implied != setting.default
                if setting.name not in values
            )
            # One at a time, since the other defaults may follow from the first.
            if (first := next(changed, None)) is None:
                return values
            values[first[0]] = first[1]

    def today(self, stored: Values) -> Setup:
        """Return a stored setup with the settings that this release has."""
        return self.form(self.completed(stored)).setup

    def security(self, setup: Setup) -> Security | None:
        """Rate a valid setup; None if that cannot be known."""
        workload = self.workloads.get(setup.workload or "")
        return workload.security(setup) if workload else None

    def analyse(self, run: Run) -> RunResult:
        """Work out a run's figures, and ask its workload what job it does."""
        result, setup = analyse(run), run.info.setup
        with suppress(LookupError):  # The workload, or one of the run's values, is not installed.
            result = replace(result, purpose=self.workloads[str(setup.workload)].purpose(setup))
        _ = result.phases, dict(result.stats)  # Now, or the window's own thread would compute them.
        return result

    def connection_settings(self, board: str) -> tuple[Setting, ...]:
        """Return the settings that say how a board is reached."""
        profile = self.profile(board)
        return self.boards[profile.plugin].connection_settings(profile)

    def meter_settings(self, meter: str, chosen: Values, board: str = "") -> tuple[Setting, ...]:
        """Return a meter's settings, given those chosen so far, with a board's own defaults."""
        if meter not in self.meters:
            raise self.unknown("meter", meter, self.meters)
        profile = self.profile(board) if board else None
        preset = self.boards[profile.plugin].meter_defaults(profile) if profile else {}
        declared = self.meters[meter].settings({**preset, **chosen})
        return tuple(
            replace(setting, default=preset.get(setting.name, setting.default))
            for setting in declared
        )

    def _declare(self, chosen: dict[str, Value]) -> list[Setting]:
        if not self.profiles:
            reasons = " ".join(map(str, self.problems[:1]))
            raise InputError(f"No board could be loaded. {reasons}", "Install CipherWatt again.")
        board = self._board_setting()
        profile = self.profiles[str(_pick(board, chosen)[0])]
        plugin = self.boards[profile.plugin]
        capabilities = {**self.capabilities[profile.name], **plugin.narrowed(profile, chosen)}
        defaults = plugin.defaults(profile, chosen)
        settings = [board, *_clock_setting(profile), self._workload_setting(profile, capabilities)]
        settings = [_following(setting, defaults) for setting in settings]
        chosen = chosen | {setting.name: _pick(setting, chosen)[0] for setting in settings}
        options: list[Setting] = []
        if chosen["workload"] in self.workloads:
            options += self.workloads[str(chosen["workload"])].settings(capabilities, chosen)
        options += plugin.settings(profile, chosen)
        return [*settings, *(_following(setting, defaults) for setting in options)]

    def _board_setting(self) -> Setting:
        choices = []
        profiles = self.profiles.values()
        for profile in sorted(profiles, key=lambda own: (own.name != DEFAULT_BOARD, own.simulated)):
            name, refusal = profile.name, ""
            if not self.capabilities[name].get("workloads"):
                refusal = Reason(f"{name} can only be flashed.", "Choose one that runs workloads.")
            choices.append(Choice(name, profile.title, profile.description, refusal))
        return replace(_BOARD, default=choices[0].value, choices=tuple(choices))

    def _workload_setting(self, profile: Profile, capabilities: Capabilities) -> Setting:
        able = capabilities.get("workloads", ())
        usable, choices = [name for name in able if name in self.workloads], []
        for name in dict.fromkeys([*usable, *self.workloads]):
            workload = self.workloads[name]
            choice = Choice(name, workload.title, workload.description, traits=workload.traits)
            if name not in usable:
                unmet = " or ".join(service.title for service in self.unmet(workload, profile))
                why = f": it does not have {unmet}" if unmet else ""
                if not unmet and (build := capabilities.get("build")):
                    why = f" with the build {build[0]}"
                cause = f"{profile.title} cannot run the workload {name}{why}."
                choice = replace(choice, unavailable=Reason(cause, suggestion("", usable)))
            choices.append(choice)
        return replace(_WORKLOAD, default=usable[0] if usable else "", choices=tuple(choices))


def _clock_setting(profile: Profile) -> list[Setting]:
    if not profile.clocks_mhz:
        return []
    choices = tuple(Choice(clock, f"{clock} MHz") for clock in profile.clocks_mhz)
    default = profile.default_clock_mhz or max(profile.clocks_mhz)
    return [replace(CLOCK, default=default, choices=choices)]


def _following(setting: Setting, defaults: Values) -> Setting:
    """Give a setting its default from `defaults`, unless that is none of its usable choices."""
    if setting.name not in defaults:
        return setting
    value = defaults[setting.name]
    if setting.choices and all(own.value != value or own.unavailable for own in setting.choices):
        return setting
    return replace(setting, default=value, traits=(*setting.traits, Trait.FOLLOWS))


def _pick(setting: Setting, chosen: Mapping[str, object]) -> tuple[Value, InputError | None]:
    """Return the value to use, and why it is not the chosen one or cannot work."""
    refusal = None
    # A default that follows from the user's file is checked as their own entry is.
    if setting.name in chosen or Trait.FOLLOWS in setting.traits:
        try:
            return setting.parse(chosen.get(setting.name, setting.default)), None
        except InputError as error:
            refusal = error.with_traceback(None)
            if setting.name not in chosen:
                fix = f"{error.fix} It follows from your sdkconfig, server or board profile."
                refusal = InputError(error.cause, fix, code=error.code)
    usable = [choice.value for choice in setting.choices if not choice.unavailable]
    if setting.choices and not usable:
        return setting.default, refusal or setting.choices[0].error()
    return (setting.default if not usable or setting.default in usable else usable[0]), refusal

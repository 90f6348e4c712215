"""The model's dataclasses as JSON and back, led by their type annotations."""

import dataclasses
import functools
import json
import types
import typing
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeVar, cast

import numpy as np

T = TypeVar("T")
_Reader = Callable[[Any], Any]


def to_json(value: object) -> str:
    """Return compact JSON for plain data and dataclasses."""
    return json.dumps(value, default=plain, separators=(",", ":"))


def plain(value: object) -> object:
    """Turn one value that `json` does not know into one that it does."""
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"A session cannot hold a {type(value).__name__}.")


def from_plain(kind: type[T], data: object) -> T:
    """Build a `kind` from parsed JSON, or raise `ValueError`. Unknown keys are passed over."""
    try:
        return cast(T, _reader(cast(Any, kind))(data))
    except (TypeError, AttributeError, OverflowError) as error:
        raise ValueError(f"not a valid {kind.__name__}") from error


@functools.cache
def _reader(kind: Any) -> _Reader:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if dataclasses.is_dataclass(kind):
        fields = {name: _reader(hint) for name, hint in typing.get_type_hints(kind).items()}
        build = cast(Callable[..., object], kind)
        return lambda data: build(**{k: fields[k](v) for k, v in data.items() if k in fields})
    if origin in (types.UnionType, typing.Union):
        return functools.partial(_first_fit, arguments)
    if origin is tuple:
        item = _reader(arguments[0])
        return lambda data: tuple(map(item, _checked(data, isinstance(data, list))))
    if origin in (Mapping, dict):
        item = _reader(arguments[1])
        return lambda data: {key: item(value) for key, value in data.items()}
    if origin is Literal:
        return lambda data: _checked(data, data in arguments)
    allowed = (int, float) if kind is float else (kind,)
    return lambda data: _checked(data, kind is Any or type(data) in allowed)


def _first_fit(kinds: tuple[Any, ...], data: object) -> object:
    if type(data) in kinds:
        return data
    for kind in kinds:
        try:
            return _reader(kind)(data)
        except (TypeError, AttributeError):
            continue
    raise TypeError(f"{data!r:.60} does not belong here")


def _checked(data: T, fits: bool) -> T:
    if not fits:
        raise TypeError(f"{data!r:.60} does not belong here")
    return data

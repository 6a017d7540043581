"""The options of a fit are defined once, in the signature of `cp` or `tucker`. Other calls pass them on."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

type Options = Mapping[str, Any]

# These say how a fit is run, and not what it finds.
RUNNING = ("threads", "callback", "progress", "checkpoint")


def defaults_of(call: Callable[..., Any]) -> dict[str, Any]:
    return call.__kwdefaults__ or {}


def passed_on(options: Options, call: Callable[..., Any], refused: Collection[str] = ()) -> dict[str, Any]:
    """The options, if `call` has them all and none is refused, in a form that can be read more than once."""
    allowed = [name for name in defaults_of(call) if name not in refused]
    for name in options:
        if name not in allowed:
            raise TypeError(
                f"{name} is not an option of this call; from polyad.{call.__name__} it takes {', '.join(allowed)}"
            )
    return {name: list(value) if isinstance(value, Iterator) else value for name, value in options.items()}

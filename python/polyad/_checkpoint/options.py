"""Compares the options in a checkpoint with those of a call, by name."""

from typing import Any

# For each call, the options that older checkpoints lack, with the value that held before each existed. An option that
# is not listed counts as None. These values describe files, so they stay if a default changes.
_IMPLIED_OPTIONS: dict[str, dict[str, Any]] = {"tucker": {"starts": "auto", "seed": 0}}
_CHECKSUMS = ("data", "start")


def get_option(options: dict[str, Any], name: str) -> Any:
    implied = _IMPLIED_OPTIONS.get(options.get("call", "").removesuffix("_batch"), {})
    return options.get(name, implied.get(name))


def require_same_options(saved: dict[str, Any], current: dict[str, Any]) -> None:
    """The message of the `ValueError` is to follow the file's name."""
    for name in current | saved:
        old, new = get_option(saved, name), get_option(current, name)
        if name != "overrides" and old != new:
            change = f"other {name}" if name in _CHECKSUMS else f"{name} {old!r}, not {new!r}"
            raise ValueError(f"is from a fit with {change}")
    # In a batch, the items of another shape or dtype than the first may have other options, such as the default tol.
    for key, overrides in saved.get("overrides", {}).items():
        new_overrides = current["overrides"].get(key, {})
        require_same_options(saved | overrides | {"overrides": {}}, current | new_overrides)

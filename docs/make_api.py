"""Writes api.md from the docstrings. Run ``python docs/make_api.py`` after changing a public one."""

import inspect
import itertools
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polyad
import polyad.mpi
import polyad.plot
from polyad._models.batch import Batch
from polyad._models.model import Model

PAGE = Path(__file__).with_name("api.md")
_INTRODUCTION = """# API reference

`python docs/make_api.py` writes this page from the docstrings. The examples assume `import numpy as np` and
`import polyad`. Modes count from 0, and "error" is ‖x − model‖ / ‖x‖ over the observed entries."""
_TOPICS = {
    "_fit": "Fitting",
    "_batch": "Fitting",
    "_models": "Models",
    "_files": "Files",
    "_diagnostics": "Diagnostics",
    "_rank": "Rank and uniqueness",
    "_algebra": "Algebra",
    "plot": "Plots",
    "mpi": "MPI",
    "_base": "Warnings",
    "_config": "Configuration",
}
_LISTS = ("Parameters", "Attributes", "Returns", "Raises", "Warns")


def _public() -> dict[str, Any]:
    found = {"Model": Model, "Batch": Batch}  # the bases that hold the shared methods
    for module in (polyad, polyad.plot, polyad.mpi):
        found |= {f"{module.__name__}.{name}": getattr(module, name) for name in module.__all__}
    return {name: item for name, item in found.items() if callable(item)}


def _heading(name: str, item: Any) -> str:
    return f"class {name}" if inspect.isclass(item) else name  # anchors ignore case: Jackknife, jackknife


def _anchor(heading: str) -> str:
    return "#" + heading.replace(".", "").replace(" ", "-").lower()


def _signature(name: str, call: Any) -> str:
    parameters = [
        p.replace(annotation=p.empty) for p in inspect.signature(call).parameters.values() if p.name != "self"
    ]
    text = textwrap.fill(f"{name}{inspect.Signature(parameters)}", 116, subsequent_indent="    ")
    return f"```text\n{text}\n```"


def _entries(body: str) -> Iterator[str]:
    """The items of a section such as Parameters, as bullets."""
    for entry in re.split(r"\n(?=\S)", body):
        head, _, text = entry.partition("\n")
        name, _, kind = head.partition(" : ")
        bullet = f"- `{name}`" + (f" ({kind})" if kind else "") + (f": {' '.join(text.split())}" if text else "")
        yield textwrap.fill(bullet, 120, subsequent_indent="  ", break_on_hyphens=False)


def _described(item: Any) -> Iterator[str]:
    """A docstring in NumPy's style, as blocks of Markdown."""
    summary, *sections = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(item) or "", flags=re.MULTILINE)
    yield summary.strip()
    for title, body in zip(sections[::2], map(str.strip, sections[1::2]), strict=True):
        if title == "Examples":
            yield f"```pycon\n{body}\n```"
        else:
            yield f"**{title}**"
            yield "\n".join(_entries(body)) if title in _LISTS else body


def _blocks(name: str, item: Any) -> Iterator[str]:
    yield f"### {_heading(name, item)}"
    if not inspect.isclass(item):
        yield _signature(name, item)
    elif bases := [base.__name__ for base in (Model, Batch) if base in item.__mro__[1:]]:
        if issubclass(item, Model):
            yield _signature(name, item)
        yield f"It also has the members of [{bases[0]}](#class-{bases[0].lower()})."
    yield from _described(item)
    for member_name, member in vars(item).items() if inspect.isclass(item) else ():
        if not member_name.startswith("_") and (inspect.isfunction(member) or isinstance(member, property)):
            yield f"#### {item.__name__}.{member_name}"
            if inspect.isfunction(member):
                yield _signature(member_name, member)
            yield from _described(member)


def render() -> str:
    topics: dict[str, dict[str, Any]] = {title: {} for title in _TOPICS.values()}
    for name, item in _public().items():
        topics[_TOPICS[item.__module__.split(".")[1]]][name] = item
    index = ["| topic | names |", "|---|---|"]
    body: list[str] = []
    for title, items in topics.items():
        links = (f"[{name.removeprefix('polyad.')}]({_anchor(_heading(name, item))})" for name, item in items.items())
        index.append(f"| {title} | {', '.join(links)} |")
        body += [f"## {title}", *itertools.chain.from_iterable(itertools.starmap(_blocks, items.items()))]
    return "\n\n".join(filter(None, [_INTRODUCTION, "\n".join(index), *body])) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), "utf-8")

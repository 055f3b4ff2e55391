"""Write docs/api.md from the docstrings of the public names."""

import ast
import dataclasses
import inspect
import textwrap
from pathlib import Path

import bellscope

PAGE = Path(__file__).with_name("api.md")


def signature(name, function):
    shown = inspect.signature(function)
    parameters = [
        parameter.replace(annotation=inspect.Parameter.empty)
        for parameter in shown.parameters.values()
        if parameter.name not in ("self", "cls") and not parameter.name.startswith("_")
    ]
    return f"{name}{inspect.Signature(parameters)}"


def fields(kind):
    """Each public field of a dataclass, with the string that follows it in the source."""
    body = ast.parse(textwrap.dedent(inspect.getsource(kind))).body[0].body
    for node, after in zip(body, [*body[1:], None], strict=True):
        if isinstance(node, ast.AnnAssign) and not node.target.id.startswith("_"):
            yield node.target.id, after.value.value if isinstance(after, ast.Expr) else ""


def members(kind):
    if dataclasses.is_dataclass(kind):
        for own in reversed(kind.__mro__[:-1]):
            yield from fields(own)
    for name, member in vars(kind).items():
        if name.startswith("_"):
            continue
        if inspect.isfunction(member) or isinstance(member, classmethod):
            yield signature(name, getattr(kind, name)), member.__doc__ or ""
        elif hasattr(member, "__get__"):
            yield name, member.__doc__ or ""


def page():
    lines = [
        "# API reference",
        "",
        "These names are in `bellscope`. `**options` are the keywords of a question: see",
        "[states](states.md), [channels](channels.md) and [Hamiltonians](hamiltonians.md).",
        "The [papers' other protocols](papers.md) are in `bellscope.papers`.",
    ]
    for name in sorted(bellscope.__all__, key=lambda name: name[0].isupper()):
        thing = getattr(bellscope, name)
        built_by_users = name in ("Device", "Simulator") or not inspect.isclass(thing)
        lines += ["", f"## {name}", ""]
        lines += [f"`{signature(name, thing)}`", ""] if built_by_users else []
        lines.append(inspect.getdoc(thing))
        if inspect.isclass(thing) and (rows := list(members(thing))):
            lines += ["", "| Member | Meaning |", "|---|---|"]
            lines += [f"| `{own}` | {' '.join(text.split())} |" for own, text in rows]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

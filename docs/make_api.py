"""Write docs/api.md from the docstrings of the public names."""

import ast
import dataclasses
import inspect
import re
import textwrap
from pathlib import Path

import bellscope
from bellscope.keywords import Options, declared
from bellscope.wording import in_python

PAGE = Path(__file__).with_name("api.md")
KEYWORDS = declared(Options)


def signature(name, function):
    shown = inspect.signature(function)
    parameters = [
        parameter.replace(annotation=inspect.Parameter.empty)
        for parameter in shown.parameters.values()
        if parameter.name not in ("self", "cls") and not parameter.name.startswith("_")
    ]
    if "Keywords:" in (function.__doc__ or ""):
        parameters = [parameter for parameter in parameters if parameter.name not in KEYWORDS]
        parameters.append(inspect.Parameter("options", inspect.Parameter.VAR_KEYWORD))
    return f"{name}{inspect.Signature(parameters)}"


def fields(kind):
    """Each public field of a dataclass, with its help or the string that follows it."""
    body = ast.parse(textwrap.dedent(inspect.getsource(kind))).body[0].body
    for node, after in zip(body, [*body[1:], None], strict=True):
        if isinstance(node, ast.AnnAssign) and not node.target.id.startswith("_"):
            described = kind.__dataclass_fields__[node.target.id].metadata.get("help", "")
            yield node.target.id, after.value.value if isinstance(after, ast.Expr) else described


def members(kind):
    if dataclasses.is_dataclass(kind):
        for base in reversed(kind.__mro__[:-1]):
            if base is kind or base.__name__ not in bellscope.__all__:
                yield from fields(base)
    for name, member in vars(kind).items():
        if name.startswith("_"):
            continue
        if inspect.isfunction(member) or isinstance(member, classmethod):
            yield signature(name, getattr(kind, name)), member.__doc__ or ""
        elif hasattr(member, "__get__"):
            yield name, member.__doc__ or ""


def sections(docstring):
    """A docstring's text, its indented sections by their headings, and its example."""
    body, prompt, example = inspect.cleandoc(docstring).partition(">>>")
    text, *rest = re.split(r"\n\n(Args|Keywords):\n", body.strip())
    return (
        text,
        dict(zip(rest[::2], map(textwrap.dedent, rest[1::2]), strict=True)),
        prompt + example,
    )


def described(thing):
    text, parts, example = sections(thing.__doc__)
    arguments = re.findall(r"^(\S[^:]*): (.*(?:\n .*)*)", parts.get("Args", ""), re.MULTILINE)
    return [
        text,
        *(table("Argument", arguments) if arguments else []),
        "",
        "```pycon",
        example,
        "```",
    ]


def table(heading, rows):
    cells = [f"| `{name}` | {' '.join(text.split())} |" for name, text in rows]
    return ["", f"| {heading} | Meaning |", "|---|---|", *cells]


def page():
    lines = [
        "# API reference",
        "",
        "These names are in `bellscope`. `**options` are the [keywords](#keywords) of a question.",
        "The [papers' other protocols](papers.md) are in `bellscope.papers`.",
    ]
    for name in sorted(bellscope.__all__, key=lambda name: name[0].isupper()):
        thing = getattr(bellscope, name)
        built_by_users = name in ("Device", "Simulator") or not inspect.isclass(thing)
        lines += ["", f"## {name}", ""]
        lines += [f"`{signature(name, thing)}`", ""] if built_by_users else []
        lines += described(thing)
        if inspect.isclass(thing) and (rows := list(members(thing))):
            lines += table("Member", [(member, sections(text)[0]) for member, text in rows])
    keywords = [(f"{name}={k.default!r}", in_python(k.help)) for name, (_, k) in KEYWORDS.items()]
    lines += ["", "## Keywords", *table("Keyword", keywords)]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

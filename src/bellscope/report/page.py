"""One HTML file that tells a whole run, and needs no network."""

import base64
import io
import json
from importlib import metadata, resources
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from bellscope.answers import tables
from bellscope.answers.outputs import check_output, writing
from bellscope.answers.result import Result
from bellscope.api.run import Run
from bellscope.errors import InputError
from bellscope.wording import for_reader

MOST_ROWS = 5000
_MOST_SUBJECT_CHARACTERS = 20_000
"""Chosen by hand, so that the page stays quick to open and to sort."""


def write_report(run: Run, path: str | PathLike[str], result: Result | None = None) -> Path:
    """Write the run's rows answer, or another `result` from it, with its costs and calibration.

    `path` ends in .html. The page needs no network.

    >>> import bellscope as bs
    >>> run = bs.Run.plan("state", "H 0", ["X"], epsilon=0.2).execute()
    >>> bs.write_report(run, "plus.html").name
    'plus.html'
    """
    import jinja2

    target = Path(path)
    if target.suffix.lower() not in (".html", ".htm"):
        raise InputError(
            f"a report's name ends in .html, so that it replaces no data; got {target}"
        )
    check_output(target)
    result = run.overview() if result is None else result
    template = resources.files("bellscope.report").joinpath("page.html").read_text(encoding="utf-8")
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    subject = run.subject_text()
    page = environment.from_string(template).render(
        name="run" if run.path is None else run.path.resolve().name,
        heading=result.heading(),
        options=run.options,
        warnings={caveat: for_reader(caveat.message) for caveat in result.warnings},
        picture=_picture(result.plot()),
        tables=[
            _rows(title, rows)
            for title, rows in (("Answer", result), ("Generators", result.generators))
            if rows
        ],
        details="\n".join(result.detail_lines()).strip(),
        rounds=run.rounds,
        calibration=[
            row | {"text": tables.rounded(row["value"], row["low"], row["high"], 3)}
            for row in run.calibration()
        ],
        versions=", ".join(
            f"{name} {metadata.version(name)}" for name in ("bellscope", "numpy", "stim")
        ),
        keywords=json.dumps({k: v for k, v in run.options.items() if k != "asks"}),
        subject=subject if subject and len(subject) <= _MOST_SUBJECT_CHARACTERS else None,
    )
    with writing(target, text=True) as file:
        file.write(page)
    return target


def _rows(title: str, result: Result) -> dict[str, Any]:
    shown = result.largest(MOST_ROWS)
    columns = shown.columns
    keys = {
        "value": columns.value,
        "interval": columns.high - columns.low,
        "magnitude": columns.magnitude,
        "its interval": columns.magnitude_high - columns.magnitude_low,
        "square": columns.square,
    }
    table = shown.cells()
    cells = [
        [
            (text, "" if np.isnan(key) else repr(float(key)))
            for text, key in zip(texts, keys[name], strict=True)
        ]
        if name in keys
        else [(text, None) for text in texts]
        for name, texts in table.items()
    ]
    return {
        "title": title,
        "names": list(table),
        "rows": list(zip(*cells, strict=True)),
        "count": len(result),
    }


def _picture(figure: Any) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=130)
    return base64.b64encode(buffer.getvalue()).decode()

"""Sphinx's settings. `sphinx-build -W docs site` builds the manual."""

from importlib import metadata

from sphinx.ext.napoleon import Config, GoogleDocstring

import bellscope as bs

project, author, release = "bellscope", "The bellscope authors", metadata.version("bellscope")
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
html_theme, html_title, html_show_copyright = "furo", "bellscope", False

# A link to a missing page or heading is a warning, and so fails the build.
nitpicky = True
myst_heading_anchors = 3
# These would turn --flag into a dash and ... into an ellipsis.
smartquotes = False

# Docstrings mark code as Markdown does.
default_role = "code"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
# Some file systems would take its page for that of `budget`.
autosummary_filename_map = {"bellscope.Budget": "bellscope.Budget-class"}
maximum_signature_line_length = 100
templates_path = exclude_patterns = ["_templates"]


def read_sections(app, what, name, thing, options, lines):
    """Napoleon's extension would also take all before a colon for an attribute's type."""
    if what in ("class", "function", "method"):
        sections = Config(napoleon_custom_sections=[("Keywords", "params_style")])
        lines[:] = GoogleDocstring(lines, sections, what=what).lines()


def hide_fields(app, what, name, thing, options, signature, returned):
    """Users get answers and circuits from a run, and never call their constructors."""
    is_made_by_run = thing in (bs.Run, bs.PendingCircuit, bs.Budget, bs.Properties, bs.Estimate)
    if what == "class" and (is_made_by_run or issubclass(thing, bs.Result)):
        return "", None
    return None


def setup(app):
    app.connect("autodoc-process-signature", hide_fields)
    app.connect("autodoc-process-docstring", read_sections)

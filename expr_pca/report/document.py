"""A template, its data, the style and the script as one HTML document that needs no other file."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
import orjson
from markupsafe import Markup

import expr_pca
from expr_pca.checks.analysis import Analysis
from expr_pca.report import formats
from expr_pca.report.inputs import input_files
from expr_pca.report.parts import STATUS_WORDS

#: What both pages draw with, in the order in which it runs.
_SHARED_SCRIPTS = ("page.js", "views.js", "plot.js", "samples.js", "genes.js")


def document(name: str, scripts: Sequence[str], **values: Any) -> str:
    """The page `name`, from its template and style sheet in assets/, with these scripts after the shared ones."""
    script = "\n".join(map(_asset, [*_SHARED_SCRIPTS, *scripts]))
    template = _environment().get_template(f"{name}.html")
    return template.render(
        version=expr_pca.__version__,
        words=STATUS_WORDS,
        style=_asset("page.css") + _asset(f"{name}.css"),
        script=script,
        # The page's policy lets this script run and no other.
        script_hash=f"sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}",
        **values,
    )


def title(kind: str, analysis: Analysis) -> str:
    names = list(input_files(analysis.adata))
    return f"{kind}: {names[0]}" if 1 <= len(names) <= 3 else kind


def _json(value: Any) -> Markup:
    """JSON that no text in it can end the script element of."""
    return Markup(orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).replace(b"<", rb"\u003c").decode())


@cache
def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["json"] = _json
    environment.filters["breakable"] = lambda text: Markup("<wbr>").join(formats.breakable(text))
    return environment

import re
from pathlib import Path

import matplotlib
import pytest
import typer.main

import expr_pca as ep
from expr_pca.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]


def text(page):
    return page.read_text(encoding="utf-8")


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", text(page), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("Agg")
    namespace = {}
    for example in examples(page):
        exec(compile(example, page.name, "exec"), namespace)
    assert namespace["ep"] is ep


def test_links_lead_somewhere():
    links = [page.parent / link for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)[^)]*\)", text(page))]
    assert links and not [link for link in links if not link.exists()]


def test_the_reference_names_every_function_and_option():
    reference = text(ROOT / "docs/reference.md")
    functions = [f"{module}.{name}" for module in ("pp", "tl", "pl") for name in getattr(ep, module).__all__]
    commands = typer.main.get_command(app).commands.values()
    options = [name for command in commands for p in command.params for name in p.opts if name.startswith("--")]
    assert not [name for name in (*functions, *options) if name not in reference]

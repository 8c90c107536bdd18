import shlex

import pytest

from expr_pca.checks.findings import Finding
from expr_pca.messages import for_reader, in_terminal, option


@pytest.mark.parametrize(
    ("given", "python", "terminal"),
    [
        (("batch",), "batch=", "--batch"),
        (("covariates", "age"), "covariates='age'", "--covariate age"),
        (("missing_as_zero", True), "missing_as_zero=True", "--missing-as-zero"),
        (("rescale", False), "rescale=False", "--no-rescale"),
        (("exclude", ["a", "b c"]), "exclude=['a', 'b c']", "--exclude a --exclude 'b c'"),
    ],
)
def test_an_option_is_spelled_for_whoever_made_the_run(given, python, terminal):
    with in_terminal.set(True):
        assert option(*given) == terminal
        assert for_reader(python="call", terminal="command") == "command"
    assert option(*given) == python


def test_a_name_stays_one_word_of_text_in_a_command():
    with in_terminal.set(True):
        assert shlex.split(option("batch", "$(run) 'date'")) == ["--batch", "$(run) 'date'"]


def test_a_finding_prints_what_to_type_after_its_next_step():
    finding = Finding("suspect", "note", "It tracks lane.", "Name it.", how=option("batch", "lane"))
    assert str(finding) == "[note] It tracks lane. Name it. (batch='lane')"

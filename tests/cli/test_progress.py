import io
import sys
import time

from expr_pca.cli import progress
from expr_pca.messages import stage


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_long_run_names_its_stage_as_text_and_a_short_one_is_quiet(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with progress.showing_progress():
        stage.info("Reading")
    assert not terminal.getvalue()
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    with progress.showing_progress():
        stage.info("Writing [bold]x")
        for _ in range(1000):
            if "Writing" in terminal.getvalue():
                break
            time.sleep(0.02)
    assert "Writing [bold]x ... " in terminal.getvalue()

import subprocess
import sys
from types import SimpleNamespace

from scenemill import progress


def test_a_log_gets_a_line_a_minute_with_the_time_left(monkeypatch, capsys):
    clock = iter([0, 10, 40, 70, 100, 130])
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    with progress.progress_bar("detector", 2000) as show:
        for done in range(1000, 1150, 30):
            show(done, "loss 1.5")
    assert capsys.readouterr().err.splitlines() == [
        "detector 1,060/2,000, loss 1.5, 0:15:40 left ...",
        "detector 1,120/2,000, loss 1.5, 0:14:40 left ...",
    ]


def test_loading_beam_leaves_a_callers_logging_alone():
    script = "import logging, scenemill.pipelines.engine.beam; print(logging.root.handlers)"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert (result.stdout, result.stderr) == (b"[]\n", b"")

"""`check`: the full report on real tables, and the verdict with its proof on large sets."""

import contextlib
import io
import json

from benchmarks import data
from benchmarks.measuring import apart, heading, row, timed

_LABELS = {
    "data_banknote_authentication.txt": None,
    "endometrial.csv": "HG",
    "heart_scale": None,
    "penguins.csv": "species",
    "penguins_raw.csv": "Species",
    "sonar.all-data": None,
    "titanic.csv": "Survived",
    "wdbc.data": "2",
    "winequality-red.csv": "quality",
    "winequality-white.csv": "quality",
}


def check():
    heading("data", "seconds", "peak MB", "verdict")
    cases = [(name, _table, (name,)) for name in _LABELS]
    cases += [(name, _arrays, (_training_part, name)) for name in ("a9a", "mushrooms", "sms")]
    cases += [("5,000 x 256", _arrays, (data.separable, 5000, 256))]
    cases += [("1,000,000 x 20", _arrays, (make, 10**6, 20)) for make in (data.separable, data.blobs)]
    for name, job, arguments in cases:
        timing, verdict = apart(job, *arguments)
        row(name, timing, f"{timing.megabytes:.0f}", *verdict)


def _table(name):
    from hullgap.cli import main

    def run():
        label = ["--label", _LABELS[name]] if _LABELS[name] else []
        quiet = contextlib.redirect_stderr(io.StringIO())
        with contextlib.redirect_stdout(io.StringIO()) as output, quiet, contextlib.suppress(SystemExit):
            main(["check", str(data.folder() / "tables" / name), "--json", *label])
        return json.loads(output.getvalue())["verdict"]

    run()
    yield "warm"
    yield from timed(run)[::-1]


def _training_part(name):
    return data.load(name)[:2]


def _arrays(make, *arguments):
    import hullgap

    X, y = make(*arguments)
    hullgap.check(*data.blobs(3000, 5), degree_time=0)
    yield "warm"
    report, timing = timed(lambda: hullgap.check(X, y, degree_time=0))
    yield timing
    yield f"{report.verdict} ({report.proof.strength}; {'verified' if hullgap.verify(report.proof, X, y) else 'FAILS'})"

import errno
import math
import os
import re
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.support import detach, finished, tuiwatch
from tuiwatch.core import events as e
from tuiwatch.core.code_changes import CodeChanges, FileChange
from tuiwatch.core.errors import TuiwatchError
from tuiwatch.state import State
from tuiwatch.state.comparison import compare
from tuiwatch.views.report import check_can_write, write_report
from tuiwatch.views.report.chart import chart_of
from tuiwatch.views.report.curves import Curve, reduced
from tuiwatch.views.report.entries import entries_of

NAN = math.nan
FALLING = [3.0, 2.0, 1.5, 1.2, 1.3]


def add_run(state, name, values=FALLING, *, steps=None, metric="val_loss", flags=(), **config):
    run = f"{len(state.runs):012x}"
    command = ("python", "train.py", *flags)
    state.apply([e.RunStarted(run=run, name=name, config=config, command=command)])
    log(state, run, metric, values, steps)
    return run


def log(state, run, metric, values, steps=None):
    points = zip(steps or range(len(values)), values, strict=True)
    state.apply([e.Metric(run=run, step=step, values={metric: value}) for step, value in points])


def ranked(state, **options):
    return compare(state, state.runs.values(), **options)


def chart(state, **options):
    return chart_of(entries_of(state, ranked(state, **options)), "val_loss", "min", "best")


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self.attributes, self.texts = source, [], [], []
        self.feed(source)
        self.text = " ".join(self.texts)
        self.charts = [value for name, value in self.attributes if name == "aria-label"]

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture
def state():
    return State()


@pytest.fixture
def page(tmp_path, state):
    def write(compare_code=None, **options):
        path = tmp_path / "report.html"
        write_report(path, state, ranked(state, **options), 0.0, compare_code=compare_code)
        return Page(path.read_text())

    return write


@pytest.fixture
def figure_texts(tmp_path, state):
    def write(**options):
        write_report(tmp_path / "figure.svg", state, ranked(state, **options), 0.0)
        found = ElementTree.parse(tmp_path / "figure.svg").iterfind(".//{*}text")
        return [element.text for element in found]

    return write


def test_reducing_keeps_one_step_spikes_and_gaps():
    y = np.sin(np.arange(2_000_000) / 1e5)
    y[[123_457, 765_431, 1_500_001]] = 50, -50, NAN
    x, y = reduced(Curve(np.arange(len(y), dtype=float), y), 500)
    assert len(x) < 1100
    assert (x[y == 50], x[y == -50], x[np.isnan(y)]) == (123_457, 765_431, 1_500_001)
    assert (np.diff(x) > 0).all()


@pytest.mark.parametrize("blown_up", [[3, 2, 1e30, 2, 2], [3, 0.5, 1e10, 1e20, 1e30], [1e30] * 5])
def test_a_run_that_blew_up_leaves_the_frame_and_the_figure_says_so(state, figure_texts, blown_up):
    add_run(state, "sound")
    add_run(state, "wild", blown_up)
    assert 3 < chart(state).scale.high < 4
    assert "leave the frame, up to 1.00e30" in " ".join(figure_texts())


def test_a_diverged_run_is_named_and_its_nan_is_marked(state, figure_texts):
    add_run(state, "sound")
    add_run(state, "wild", [3, 2, NAN, math.inf])
    texts = figure_texts()
    assert "wild (diverged)" in texts
    assert "× marks NaN" in " ".join(texts)


def test_the_superseded_part_is_apart_and_cannot_be_the_best(state):
    run = add_run(state, "resumed", [3, 2, 0.1, 0.2])
    state.apply([e.AttemptStarted(run=run)])
    log(state, run, "val_loss", [1.5, 1.0, 1.1], [2, 3, 4])
    [trace] = chart(state).traces
    assert trace.line.y.tolist() == [3, 2, 1.5, 1.0, 1.1]
    assert [part.y.tolist() for part in trace.superseded] == [[2, 0.1, 0.2]]
    assert (trace.ringed.x, trace.ringed.y) == (3, 1.0)


@pytest.mark.parametrize("step", [None, 0])
def test_points_without_steps_or_all_on_one_go_by_order(state, figure_texts, step):
    add_run(state, "stepless", steps=[step] * 5)
    assert chart(state).traces[0].line.x.tolist() == [1, 2, 3, 4, 5]
    assert "point, in the order logged" in figure_texts()


def test_a_mean_is_interpolated_but_never_extrapolated(state, figure_texts):
    add_run(state, "a", [4, 2, 0], steps=[0, 20, 40], lr=1, seed=0)
    add_run(state, "a", [5, 3], steps=[10, 30], lr=1, seed=1)
    add_run(state, "a", [9, 8], lr=2, seed=0)
    pair, single = chart(state, over="seed").traces
    assert (pair.line.x.tolist(), pair.line.y.tolist()) == ([10, 20, 30], [4, 3, 2])
    assert pair.band.high - pair.line.y == pytest.approx([math.sqrt(2)] * 3)
    assert [part.x.tolist() for part in pair.unaveraged] == [[0, 10], [30, 40]]
    assert single.band is None
    assert {"a lr=1 (n=2)", "1.5000 ± 2.1213", "a lr=2 (n=1)"} <= set(figure_texts(over="seed"))


def test_a_mean_of_fewer_runs_than_its_group_says_so(state, figure_texts):
    for seed, values in enumerate([FALLING, FALLING, [5.0]]):
        add_run(state, "a", values, seed=seed)
    assert "n=2 for #1" in " ".join(figure_texts(over="seed"))


def test_with_many_runs_only_the_best_are_in_the_legend(state, figure_texts):
    for number in range(30):
        add_run(state, f"trial-{number}", [value - number / 100 for value in FALLING])
    texts = figure_texts()
    assert [text for text in texts if "trial" in text] == [f"trial-{n}" for n in range(29, 21, -1)]
    assert "The best 8 of 30 runs are in colour" in " ".join(texts)


def test_single_values_are_ranked_as_dots(state, figure_texts):
    add_run(state, "worse", [0.7])
    add_run(state, "better", [0.3, 0.3])
    texts = figure_texts()
    assert [t.split() for t in texts if "\u2007" in t] == [["1", "better"], ["2", "worse"]]
    assert "step" not in texts


@pytest.mark.parametrize(
    "all_values",
    [
        [[NAN, NAN]],
        [[0.0], [0.0]],
        [[0.0, 0.0], [0.0, 1e-300]],
        [[1e308, -1e308, 1.0], [1e200, 1e300]],
        [[1.0, NAN, 2.0, NAN], [], [math.inf]],
        [[-5.0, -7.0], [1e30]],
    ],
)
@pytest.mark.parametrize("over", [None, "seed"])
def test_odd_values_still_make_a_page(state, page, all_values, over):
    for seed, values in enumerate(all_values):
        add_run(state, "odd", values, seed=seed)
    assert "Ranked by" in page(over=over).text


def test_names_stay_text_in_the_figure(state, figure_texts):
    names = ["_private", r"$\frac{1$ or $2", "<b>&amp;"]
    for name in names:
        add_run(state, name, metric="$x^$ loss")
    add_run(state, "bell\a\x1b[31m\uffff", metric="$x^$ loss")
    assert {*names, "bell\ufffd", "$x^$ loss"} <= set(figure_texts())


def test_page_keeps_text_as_text_and_loads_nothing(state, page):
    text = '</title></svg><script src="x">url(#a)'
    run = add_run(state, text, metric=f"{text} loss", flags=[text], **{text: text})
    other = add_run(state, "other", metric=f"{text} loss")
    log(state, run, text, FALLING)
    log(state, other, "lr", FALLING)
    state.apply([e.RunAnnotated(run=run, tags=(text,), note=f"{text}\x1b[2J\0")])
    changes = CodeChanges([FileChange(text, diff=["---", "+++", f"+{text}"])], [text])
    found = page(lambda a, b: changes, metric=f"{text} loss", direction="min")
    assert text in found.texts
    assert not {"script", "link", "img", "iframe", "image"} & set(found.tags)
    assert not re.search(r"[\0\x1b]|https?:|@import", found.source)
    ids = [value for name, value in found.attributes if name == "id"]
    assert len(found.charts) == 3
    assert len(ids) == len(set(ids))
    references = [value for name, value in found.attributes if name in ("href", "clip-path")]
    assert {value.removeprefix("url(").strip("#)") for value in references} <= set(ids)


def test_page_describes_each_run_without_its_secrets(state, page):
    run = add_run(state, "a", flags=["--api-key", "hunter2hunter2"], password="swordfish", depth=7)
    add_run(state, "b", [2.0, 1.0], metric="other", depth=7)
    state.apply(
        [
            e.CodeRecorded(run=run, commit="4f2a91c" + "0" * 33, branch="main"),
            e.RunAnnotated(run=run, tags=("paper",), note="Longer warm-up"),
            e.JobStatus(run=run, status="exited", exit_code=3),
        ]
    )
    found = page()
    for text in "main 4f2a91c", "paper", "Longer warm-up", "failed (3)", "no val_loss", "depth":
        assert text in found.text
    assert not re.search("hunter2|swordfish", found.source)


def test_other_metrics_are_matched_bounded_and_flat_ones_are_numbers(state, page):
    a, b = add_run(state, "a"), add_run(state, "b", metric="eval/loss")
    log(state, a, "val_acc", FALLING)
    log(state, b, "eval/accuracy", FALLING)
    log(state, a, "parameters", [125.0, 125.0])
    for letter in "abcdefgh":
        log(state, a, f"extra_{letter}", FALLING)
    found = page()
    wanted = ["val_loss", "val_acc", *(f"extra_{letter}" for letter in "abcdefg")]
    assert found.charts == [f"A chart of {name}" for name in wanted]
    assert {"125.00", "Left out: extra_h."} <= set(found.texts)


def test_code_is_compared_with_the_winner_for_the_best_runs_only(state, page):
    for number in range(8):
        add_run(state, f"run-{number}", [9, 8 - number])
    pairs = []

    def compare_code(a, b):
        pairs.append((a.name, b.name))
        return CodeChanges()

    assert "Not compared: 2 more runs." in page(compare_code).texts
    assert pairs == [("run-7", f"run-{number}") for number in (6, 5, 4, 3, 2)]


def test_a_failed_write_keeps_the_existing_file(state, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    add_run(state, "a")
    path = tmp_path / "figure.pdf"
    path.write_text("earlier")
    monkeypatch.setattr(Path, "replace", fail)
    with pytest.raises(TuiwatchError, match="No space left"):
        write_report(path, state, ranked(state), 0.0)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_a_missing_matplotlib_names_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(TuiwatchError, match=r"needs matplotlib.*Install it with"):
        check_can_write(tmp_path / "report.html")


@pytest.mark.parametrize(
    ("output", "message"), [("a.docx", "Use .html"), ("absent/a.png", "there is no folder")]
)
def test_the_file_is_checked_before_the_targets(tmp_path, output, message):
    done = tuiwatch("report", "no-such-run", "-o", output, cwd=tmp_path)
    assert done.returncode == 2
    assert message in done.stderr


def test_the_command_does_not_import_matplotlib_early():
    code = "import sys, tuiwatch.cli.report; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_figure_of_logs_ignores_the_users_matplotlib_settings(tmp_path):
    for name in "a", "\U00013000":  # No font that we use has hieroglyphs.
        (tmp_path / f"{name}.csv").write_text("step,val_loss\n1,3.0\n2,2.0\n3,2.5\n")
    (tmp_path / "matplotlibrc").write_text("text.usetex: True\nsavefig.bbox: tight\nnonsense: 1\n")
    environment = os.environ | {"MPLBACKEND": "absent"}
    done = tuiwatch("report", "*.csv", "-o", "a.png", cwd=tmp_path, env=environment, umask=0o022)
    assert (done.returncode, done.stdout) == (0, "a.png\n")
    assert re.fullmatch(r"tuiwatch: Some characters are missing .*\n", done.stderr)
    size = np.frombuffer((tmp_path / "a.png").read_bytes()[16:24], ">u4")
    assert size.tolist() == [2560, 1440]
    assert (tmp_path / "a.png").stat().st_mode & 0o777 == 0o644


def test_page_of_this_folders_runs_shows_how_their_code_differed(tmp_path, script):
    for scale in 1, 2:
        command = script(f"for i in range(1, 9): print(f'step {{i}} loss {{{scale} / i:.3f}}')\n")
        finished(detach("run", "--", *command, cwd=tmp_path))
    done = tuiwatch("report", "-o", "report.html", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    found = Page((tmp_path / "report.html").read_text())
    assert found.charts == ["A chart of loss"]
    assert any(text.startswith("+for") and "{2 / i" in text for text in found.texts)


def test_a_band_does_not_take_a_positive_metric_below_zero():
    state = State()
    for seed, values in enumerate([[4.0, 0.5, 0.5], [4.0, 0.5, 0.5], [4.0, 9.0, 9.0]]):
        add_run(state, "train", values, seed=seed)
    drawn = chart(state, over="seed")
    assert drawn.traces[0].band.low.tolist() == [4, 0, 0]
    assert drawn.scale.low > -0.06 * drawn.scale.high


def test_secrets_in_notes_and_tags_are_masked(tmp_path):
    state = State()
    note, tags = "pulled from https://me:hunter22@host/x", ("paper", "api_key=hunter22")
    state.apply([e.RunAnnotated(run=add_run(state, "train"), note=note, tags=tags)])
    write_report(tmp_path / "r.html", state, ranked(state), 0)
    text = Page((tmp_path / "r.html").read_text()).text
    assert ("hunter22" in text, "pulled from" in text, "paper, api_key=***" in text) == (
        False,
        True,
        True,
    )


def test_a_trial_of_a_function_has_its_sweeps_commit(state, page):
    state.apply(
        [
            e.RunStarted(run="sweep", name="search", kind="sweep"),
            e.CodeRecorded(run="sweep", commit="4f2a91c" + "0" * 33, branch="main"),
            e.RunStarted(run="trial", name="search/0", parent="sweep"),
        ]
    )
    log(state, "trial", "val_loss", FALLING)
    assert "main 4f2a91c" in page().text


def test_a_run_with_the_alert_diverged_is_marked_whatever_it_is_ranked_by(state):
    run = add_run(state, "train", [0.2, 0.6, 0.1], metric="val_acc")
    state.apply([e.AlertRaised(run=run, kind="diverged", message="loss rose from 1 to 900.")])
    assert [entry.remark for entry in entries_of(state, ranked(state))] == ["diverged"]

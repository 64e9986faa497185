"""The public API, as its docstrings, its page and the notebook use it."""

import asyncio
import doctest
import inspect
import os
import re
from dataclasses import replace

import nbclient
import nbformat
import pandas as pd
import pytest

import thinkcost
from tests.harness import tiny
from tests.harness.server import stand_in
from tests.support.needs import ROOT
from tests.support.server import THINKCOST
from tests.support.studies import configure, filler_items, new_study
from thinkcost.cli import main


def example_study(home, server):
    """`my-study`, as the examples expect it."""
    items = [
        replace(
            item, attributes={"surprisal": n * 7 % 11 / 2, "source": ("art", "new")[n % 4 // 2]}
        )
        for n, item in enumerate(filler_items(42))
    ]
    with new_study(home / "my-study", items, blocks=1) as study:
        tiny.make_tokenizer().save_pretrained(study.folder / "tokenizer")
        model = {"backend": "openai", "model": "stand-in:1b", "base_url": server.url}
        model |= {"trace": "think", "tokenizer": "tokenizer", "input_price": 1, "output_price": 2}
        configure(study, models={"qwen3-32b": model})
    run("-C", home / "my-study", "simulate", "--r", 0.5, "--runs", 0, "--people", 8)


def run(*args):
    main(list(map(str, args)), standalone_mode=False)


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    home = tmp_path_factory.mktemp("api")
    with stand_in() as server:
        example_study(home, server)
        run("init", home / "sums", "--example", "arithmetic")
        run("-C", home / "sums", "simulate", "--r", 0.5, "--runs", 0, "--people", 4)
        yield home


@pytest.fixture
def home(studies, monkeypatch):
    monkeypatch.chdir(studies)
    return studies


def public_functions():
    named = [getattr(thinkcost, name) for name in thinkcost.__all__]
    owners = (thinkcost.Study, thinkcost.Results)
    methods = [method for owner in owners for name, method in vars(owner).items() if name[0] != "_"]
    return [each for each in named + methods if inspect.isfunction(each)]


def test_running_works_inside_an_event_loop_and_prints_nothing(home, capfd):
    async def cell():
        with thinkcost.open("my-study") as study:
            return study.run("qwen3-32b"), study.traces, study.analyze()

    summary, traces, results = asyncio.run(cell())
    assert capfd.readouterr() == ("", "")
    assert (summary.pending, summary.dollars) == (0, pytest.approx(40 * 200e-6))
    assert traces.query("model == 'qwen3-32b'")["trace"].str.contains("word").sum() == 40
    assert "qwen3-32b" in results._repr_html_()
    assert not (home / "my-study/report").exists()


@pytest.mark.parametrize("function", public_functions(), ids=lambda f: f.__qualname__)
def test_each_parameter_is_described_and_the_examples_run(function, home):
    described = re.findall(r"^\*?([\w, ]+) : ", inspect.getdoc(function), re.MULTILINE)
    assert set(inspect.signature(function).parameters) - {"self"} <= set(
        ", ".join(described).split(", ")
    )
    (examples,) = doctest.DocTestFinder().find(function, globs={"thinkcost": thinkcost})
    failed, tried = doctest.DocTestRunner().run(examples)
    assert (failed, tried > 0) == (0, True)


def test_the_examples_of_the_api_page_run(home):
    names = {}
    for block in re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/analysis.md").read_text(), re.DOTALL
    ):
        exec(block, names)
    assert (home / "report/index.html").is_file()
    assert (home / "alignment.pdf").is_file()


def test_plain_frames_give_what_their_study_gives(home):
    with thinkcost.open("my-study") as study:
        whole = study.analyze(covariates="surprisal", by="source")
        frames = study.trials, study.samples, study.items
    plain = thinkcost.align(*frames, covariates=["surprisal"], by="source")
    for name in ("alignment", "groups", "mixed", "errors", "exclusions"):
        assert len(whole.tables[name]) or name == "exclusions"
        pd.testing.assert_frame_equal(plain.tables[name], whole.tables[name])


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda study: thinkcost.open("nowhere"), "holds no study.toml"),
        (lambda study: study.run("qwen"), "no model `qwen`"),
        (lambda study: study.analyze(by="sauce"), "sauce"),
        (lambda study: study.analyze().figure("pie"), "no figure 'pie'"),
        (lambda study: thinkcost.align(study.trials, study.items), "thinking_tokens"),
    ],
)
def test_an_error_names_its_cause_and_no_command_line_option(home, call, named):
    with thinkcost.open("my-study") as study, pytest.raises(thinkcost.StudyError) as raised:
        call(study)
    assert named in str(raised.value)
    assert not re.search(r"(^|[ `])--?[a-zA-Z]", str(raised.value))


def test_the_notebook_runs_and_shows_its_results(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{THINKCOST.parent}{os.pathsep}{os.environ['PATH']}")
    notebook = nbformat.read(ROOT / "docs/notebook.ipynb", 4)
    nbclient.NotebookClient(
        notebook, timeout=300, resources={"metadata": {"path": tmp_path}}
    ).execute()
    shown = {
        cell.source.splitlines()[-1]: set(cell.outputs[-1].get("data", ()))
        for cell in notebook.cells
        if cell.get("outputs")
    }
    assert "text/html" in shown["results"]
    assert shown['results.figure("alignment", width="column")'] & {"image/png", "image/svg+xml"}
    assert (tmp_path / "sums-report/index.html").is_file()

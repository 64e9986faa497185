import json
import math
import random
import shutil
from functools import cache

import numpy as np
import pytest

import thinkcost
from studydb import suite
from studydb.design import wording
from studydb.design.scoring import example_answer
from studydb.settings.design import Wording
from studydb.suite import data
from tests.harness.server import completion, stand_in
from tests.support.needs import ROOT
from thinkcost.analysis.phrasing import interval
from thinkcost.analysis.stats.scores import mean_alignment, score_difference

HIDDEN = "--trace", "hidden"


@cache
def prompts():
    """Each prompt's task, key and mean ln response time."""
    found = {}
    for task in suite.TASKS:
        items = data.items(task)
        trials = data.trials(task, items)
        times = np.log(trials["rt_ms"]).groupby(trials["item_id"]).mean()
        instructions = (data.folder(task) / "instructions.md").read_text()
        check = {"question": "?", "options": ["a", "b"], "answer": 1}
        words = Wording(comprehension=check, instructions=instructions)
        for item in items:
            key = example_answer(item.answer)
            found[wording.prompt(words, item)] = task, key, times[item.item_id]
    return found


def answer(body):
    """`planted` follows participants on `binary` alone, and is always right. Others guess."""
    prompt = body["messages"][-1]["content"]
    task, key, ln_rt = prompts()[prompt]
    noise = random.Random(f"{body['model']} {prompt} {body.get('seed')}").gauss(0, 1)
    tokens = round(200 * math.exp(noise / 2))
    if body["model"] == "planted" and task == "binary":
        tokens = round(math.exp(ln_rt + noise / 10) / 20)
    usage = {
        "completion_tokens": tokens + 6,
        "completion_tokens_details": {"reasoning_tokens": tokens},
        "cost": 0.01,
    }
    return completion(f"Answer: {key if body['model'] == 'planted' else 'A'}", usage=usage)


@pytest.fixture
def server():
    prompts()  # here, as a failure inside the server would be waited out as an outage
    with stand_in(answer) as running:
        yield running


def summary(folder):
    return json.loads((folder / "score.json").read_text())


def test_counts_planted_on_one_task_align_on_that_one_alone(server, cli, tmp_path):
    asked = "--via", server.url, *HIDDEN, "--out", tmp_path, "--runs", 1
    said = cli("score", "planted", "random", *asked).output
    scores = summary(tmp_path)
    assert scores["suite"] == suite.VERSION
    assert set(scores["models"]) == {"planted", "random", suite.REFERENCE}
    planted, guessing = (scores["models"][name] for name in ("planted", "random"))
    assert list(planted["tasks"]) == list(suite.TASKS)
    assert [task for task, row in planted["tasks"].items() if row["ci_low"] > 0] == ["binary"]
    assert planted["tasks"]["binary"]["r"] > 0.8
    assert not any(row["ci_low"] > 0 for row in guessing["tasks"].values())
    assert guessing["ci_low"] < 0 < guessing["ci_high"]
    assert {row["accuracy"] for row in planted["tasks"].values()} == {1}
    assert [row["n"] for row in planted["tasks"].values()] == [100, 100, 100, 64, 64, 100]
    assert all(0.3 < row["human_accuracy"] < 1 for row in planted["tasks"].values())
    fisher = np.mean([math.atanh(row["r"]) for row in planted["tasks"].values()])
    assert planted["score"] == pytest.approx(math.tanh(fisher))
    assert planted["departures"] == "1 run an item"
    assert "planted is more like people than random" in said

    page = (tmp_path / "report/index.html").read_text()
    for credit in ("Faulkenberry", "Cho, Lim", "Folsom", "Cognitive Computation", "Brand", "Yao"):
        assert credit in page
    assert "participants read other words" in page
    for text in (page, said):
        assert "The token counts of planted and random are the provider" in text
        assert f"came from {server.url.split('/')[2]}, which is not the provider" in text
    assert (tmp_path / "report/figures/score.png").stat().st_size > 10_000


def test_a_stopped_run_goes_on_and_buys_nothing_twice(server, cli, tmp_path):
    asked = "score", "planted", *HIDDEN, "--out", tmp_path, "--task", "binary", "--items", 12
    cli(*asked, "--via", f"{server.url}2", "--dry-run")  # a slip in the address
    stopped = cli(*asked, "--via", server.url, "--max-cost", 0.1)
    assert "10 items a task, 1 run an item" in stopped.output
    assert len(server.requests) <= 11
    cli(*asked, "--via", server.url)
    assert len(server.requests) == 12 * suite.RUNS
    assert {request["max_tokens"] for request in server.requests} == {suite.MAX_TOKENS}
    departures = summary(tmp_path)["models"]["planted"]["departures"]
    assert departures == "1 of the 6 tasks, 12 items a task"

    said = cli(*asked, "--via", server.url, "--set", "max_tokens=99", fails=True).output
    assert "has samples, but with another max_tokens" in said
    cli(*asked, "--via", server.url)  # the refused setting was not kept
    assert len(server.requests) == 12 * suite.RUNS


def test_a_trace_at_the_cap_counts_at_the_cap_and_no_r_means_no_score(server, tmp_path):
    def capped(body):
        whole = answer(body | {"model": "planted"})
        if whole["usage"]["completion_tokens"] < body["max_tokens"]:
            return whole
        usage = {"completion_tokens": body["max_tokens"]}
        usage["completion_tokens_details"] = {"reasoning_tokens": body["max_tokens"]}
        return completion("", "length", usage=usage)

    server.answer = capped
    asked = {"via": server.url, "trace": "hidden", "out": tmp_path, "tasks": "binary", "runs": 1}
    thinkcost.score("some", items=30, settings={"max_tokens": 300}, **asked)
    asked["tasks"] = ["sums", "binary"]
    scores = thinkcost.score("always", items=30, settings={"max_tokens": 20}, **asked)
    some = summary(tmp_path)["models"]["some"]
    assert some["tasks"]["binary"]["n"] == 30
    assert 0 < some["tasks"]["binary"]["truncated_share"] < 0.6
    assert some["departures"].endswith("a cap of 300 tokens")
    assert summary(tmp_path)["models"]["always"]["score"] is None
    assert "always has no score, as it has no r on sums or binary: thinking took" in str(scores)


def test_a_labs_own_study_is_a_task_and_a_changed_one_is_marked(server, cli, tmp_path):
    assert "participants' trials" in cli("init", tmp_path / "made", "--suite", "sums").output
    shutil.move(tmp_path / "made", tmp_path / "scores/ours")
    asked = "--via", server.url, *HIDDEN, "--out", tmp_path / "scores", "--items", 10, "--runs", 1
    cli("score", "random", *asked, "--task", "ours", "--task", "binary")
    settings = tmp_path / "scores/binary/study.toml"
    settings.write_text(settings.read_text().replace('["operation"]', '["carries"]'))
    cli("score", "--out", tmp_path / "scores")
    scored = summary(tmp_path / "scores")["models"]["random"]
    assert set(scored["tasks"]) == {"binary", "ours"}
    assert "1 other task, changed settings in binary" in scored["departures"]
    cli("-C", tmp_path / "scores/ours", "analyze")


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["m", "--task", "sum"], "There is no task `sum`. Choose from sums, binary"),
        (["m", "--task", "sums"], "Say where the model runs"),
        (["m", "--via", "vllm", "--task", "sums", "--items", 3], "at least one run of 10 items"),
    ],
)
def test_a_slip_is_explained(cli, tmp_path, args, said):
    assert said in cli("score", *args, "--out", tmp_path, fails=True).output


def test_the_interval_and_the_test_between_models_keep_their_error_rates():
    rng, n, true_r = np.random.default_rng(1), 64, 0.4
    covered = differed = 0
    for _ in range(200):
        people = rng.normal(size=(3, 1, n))
        models = true_r * people + math.sqrt(1 - true_r**2) * rng.normal(size=(3, 2, n))
        r = np.array([np.corrcoef(p[0], m[0])[0, 1] for p, m in zip(people, models, strict=True)])
        score = mean_alignment(r, np.full(3, n), np.zeros(3))
        covered += score.ci_low < true_r < score.ci_high
        tasks = np.stack([np.repeat(people, 2, axis=1), models], axis=2)
        differed += score_difference(list(tasks[:1]), rng).p < 0.05
    assert 184 <= covered <= 197
    assert 3 <= differed <= 18
    clear = np.array([[people[0, 0], people[0, 0] + models[0, 0]], [people[0, 0], models[1, 0]]])
    assert score_difference([clear], rng).p < 1e-4  # small enough to survive Holm over many pairs


def test_a_model_that_fails_does_not_hold_back_the_others_scores(server, cli, tmp_path):
    missing = 404, {"error": {"code": 404, "message": "No such model"}}, {}
    server.answer = lambda body: missing if body["model"] == "gone" else answer(body)
    asked = "--via", server.url, *HIDDEN, "--out", tmp_path, "--task", "binary", "--items", 10
    assert "The scores so far" in cli("score", "planted", "gone", *asked, fails=True).output
    assert summary(tmp_path)["models"]["planted"]["score"] > 0.8


def test_the_docs_give_the_result_that_the_references_counts_give(tmp_path):
    tables = thinkcost.score(out=tmp_path).tables
    readme, page = ((ROOT / name).read_text() for name in ("README.md", "docs/score.md"))
    (overall,) = tables["scores"].itertuples()
    assert overall.departures == "30 items a task, 1 run an item, a cap of 1,024 tokens"
    assert interval(overall.score, overall.ci_low, overall.ci_high) in readme
    assert len(tables["tasks"]) == len(suite.TASKS)
    for row in tables["tasks"].itertuples():
        assert f"| `{row.task}` | {interval(row.r, row.ci_low, row.ci_high)} |" in page

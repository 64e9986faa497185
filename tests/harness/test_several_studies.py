"""One model on several studies at once, as the suite runs it."""

import json
import shutil

import pytest

from studydb import frames
from studydb.errors import StudyError
from studydb.models import samples
from studydb.study import file_identity
from tests.harness.server import completion
from tests.harness.test_closed import GPT, logged_dollars
from tests.harness.test_scenarios import reported
from thinkcost.harness.adding import add_models, add_to_suite
from thinkcost.harness.backends.engines import LocalBackend
from thinkcost.harness.preview import describe_price
from thinkcost.harness.run import plan, run_plan


@pytest.fixture
def studies(make_study):
    """Their items are the same, so each request has an equal in the other."""
    return [make_study(blocks=1, block_size=3) for _ in range(2)]


def planned(studies):
    return [work for study in studies for work in plan(study)]


def test_one_limit_covers_all_and_each_study_logs_its_own_dollars(studies, served, server):
    server.answer = lambda _: completion(reasoning="hmm", usage={"cost": 0.25})
    settings = {"tokenizer": served["tokenizer"], "trace": "think", "max_tokens": 99}
    add_to_suite(studies, ["stand-in:1b"], server.url, settings, runs=2)
    summary = run_plan(planned(studies), max_cost=1.6)
    assert [(model.requests, model.done) for model in summary.models] == [(12, 6)]
    assert [logged_dollars(study) for study in studies] == [0.75, 0.75]
    assert server.requests[0].keys() & {"temperature", "top_k", "max_tokens"} == {"max_tokens"}
    add_to_suite(studies, ["stand-in:1b"], server.url, settings, runs=3)
    run_plan(planned(studies))
    for study in studies:
        assert [(p.condition, p.done) for p in samples.progress(study)] == [("sampled", 9)]
    assert len(server.requests) == 18


def test_a_provider_is_asked_once_and_a_later_study_gets_the_same_entry(studies, router):
    asked, other = [], router.server.other
    router.server.other = lambda path, body: asked.append(path) or other(path, body)
    add_to_suite(studies[:1], [GPT], "openrouter", {"max_tokens": 8000}, runs=4)
    add_to_suite(studies, [GPT], "openrouter", {}, runs=4)
    assert len(asked) == 2  # its endpoints, and its kind
    assert studies[0].settings.models == studies[1].settings.models
    assert describe_price(planned(studies)).startswith("In all: 24 requests, about $0.25")


def test_the_same_command_goes_on_though_the_endpoint_refined_its_settings(studies, router):
    asked = studies, ["qwen/qwen3-32b"], "openrouter", {"provider": "sound", "max_tokens": 20_000}
    add_to_suite(*asked, runs=1)
    run_plan(planned(studies))
    add_to_suite(*asked, runs=2)
    model = studies[1].settings.models["qwen3-32b"]
    assert (model.provider, model.max_tokens) == ("sound/fp8", 16_384)
    assert run_plan(planned(studies)).models[0].requests == 6


def test_one_studys_own_conditions_stay_there(studies, router):
    add_to_suite(studies[:1], [GPT], "openrouter", {}, runs=1)
    (studies[0].folder / "plain.md").write_text("Pick one.")
    with (studies[0].folder / "study.toml").open("a") as settings:
        settings.write('conditions.plain = { instructions = "plain.md" }\n')
    studies[0].refresh()
    add_to_suite(studies, [GPT], "openrouter", {"concurrency": 2}, runs=2)
    models = [study.settings.models["gpt-5"] for study in studies]
    assert [list(model.conditions) for model in models] == [["sampled", "plain"], ["sampled"]]
    assert [(m.concurrency, m.conditions["sampled"].runs) for m in models] == [(2, 2)] * 2


def test_a_change_that_would_outdate_one_studys_samples_is_made_in_none(studies, server):
    server.answer = lambda _: completion(reasoning="hmm", usage=reported(9))
    add_to_suite(studies, ["stand-in:1b"], server.url, {"trace": "hidden"}, runs=1)
    run_plan(plan(max(studies, key=lambda study: study.folder)))
    before = [file_identity(study.folder / "study.toml") for study in studies]
    with pytest.raises(StudyError, match="has samples, but with another max_tokens"):
        add_to_suite(studies, ["stand-in:1b"], server.url, {"max_tokens": 99}, runs=1)
    assert [file_identity(study.folder / "study.toml") for study in studies] == before


def test_a_model_that_was_added_by_hand_gets_the_condition_and_a_corrected_trace(studies, server):
    add_models(studies[0], ["stand-in:1b"], server.url, {"trace": "think"})
    for trace in "think", "harmony":
        add_to_suite(studies, ["stand-in:1b"], server.url, {"trace": trace}, runs=4)
        models = [study.settings.models["stand-in-1b"] for study in studies]
        assert [(m.trace, m.main, m.max_tokens) for m in models] == [(trace, "sampled", 16_384)] * 2


def test_a_local_model_is_loaded_once_and_sampled_as_it_recommends(
    studies, tiny_model, tmp_path, monkeypatch
):
    folder = shutil.copytree(tiny_model, tmp_path / "tiny")
    config = {"do_sample": True, "temperature": 0.7, "top_k": 5}
    (folder / "generation_config.json").write_text(json.dumps(config))
    loads, load = [], LocalBackend.open
    monkeypatch.setattr(LocalBackend, "open", lambda *args: loads.append(1) or load(*args))
    asked = studies, [str(folder)], "transformers", {"trace": "think", "max_tokens": 4}
    add_to_suite(*asked, runs=1)
    run_plan(plan(studies[1]))  # which holds that study to a precision
    add_to_suite(*asked, runs=2)
    assert run_plan(planned(studies)).pending == 0
    assert len(loads) == 2
    for study in studies:
        [spec] = frames.load(study).versions["spec"]
        assert (spec["temperature"], spec["top_k"], len(frames.load(study).samples)) == (0.7, 5, 6)

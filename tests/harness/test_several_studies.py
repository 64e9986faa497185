"""One model on several studies at once, as the suite runs it."""

import json
import shutil

import pytest

from studydb import frames
from studydb.models import samples
from tests.harness.server import completion
from tests.harness.test_closed import GPT, logged_dollars
from thinkcost.harness.adding import add_models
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
    settings = {"tokenizer": served["tokenizer"]}
    given = {"via": server.url, "trace": "think", "max_tokens": 99, "settings": settings}
    add_models(studies, ["stand-in:1b"], conditions={"sampled": {"runs": 2}}, **given)
    summary = run_plan(planned(studies), max_cost=1.6)
    assert [(model.requests, model.done) for model in summary.models] == [(12, 6)]
    assert [logged_dollars(study) for study in studies] == [0.75, 0.75]
    assert server.requests[0].keys() & {"temperature", "top_k", "max_tokens"} == {"max_tokens"}
    add_models(studies, ["stand-in:1b"], conditions={"sampled": {"runs": 3}}, **given)
    run_plan(planned(studies))
    for study in studies:
        assert [(p.condition, p.done) for p in samples.progress(study)] == [("sampled", 9)]
    assert len(server.requests) == 18


def test_a_provider_is_asked_once_and_a_later_study_gets_the_same_entry(studies, router):
    asked, other = [], router.server.other
    router.server.other = lambda path, body: asked.append(path) or other(path, body)
    given = {"via": "openrouter", "conditions": {"sampled": {"runs": 4}}, "max_tokens": 8000}
    add_models(studies[0], [GPT], **given)
    add_models(studies, [GPT], **given)
    assert len(asked) == 2  # its endpoints, and its kind
    assert studies[0].settings.models == studies[1].settings.models
    assert describe_price(planned(studies)).startswith("In all: 24 requests, about $0.25")


def test_a_local_model_is_loaded_once_and_sampled_as_it_recommends(
    studies, tiny_model, tmp_path, monkeypatch
):
    folder = shutil.copytree(tiny_model, tmp_path / "tiny")
    config = {"do_sample": True, "temperature": 0.7, "top_k": 5}
    (folder / "generation_config.json").write_text(json.dumps(config))
    loads, load = [], LocalBackend.open
    monkeypatch.setattr(LocalBackend, "open", lambda *args: loads.append(1) or load(*args))
    given = {"via": "transformers", "trace": "think", "max_tokens": 4}
    add_models(studies, [str(folder)], conditions={"sampled": {"runs": 1}}, **given)
    run_plan(plan(studies[1]))  # which holds that study to a precision
    add_models(studies, [str(folder)], conditions={"sampled": {"runs": 2}}, **given)
    assert run_plan(planned(studies)).pending == 0
    assert len(loads) == 2
    for study in studies:
        [spec] = frames.load(study).versions["spec"]
        assert (spec["temperature"], spec["top_k"], len(frames.load(study).samples)) == (0.7, 5, 6)

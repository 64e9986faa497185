"""Real models on the engines in this process."""

import gc
import os
import re
import shutil
import sys
import weakref
from types import SimpleNamespace
from unittest.mock import MagicMock, patch

import pytest

from studydb.errors import StudyError
from studydb.models import samples
from studydb.models.status import SampleStatus
from tests.support.needs import missing
from thinkcost.cli.progress import Display
from thinkcost.harness.backends.local import Draft, check_conditions
from thinkcost.harness.parsing.tokenizer import Tokenizer
from thinkcost.harness.summary import ModelSummary, RunSummary

HOT = {"hot": {"temperature": 1.3, "top_p": 0.99, "runs": 4}}
ENGINES = {
    "packed": {"backend": "transformers", "options": {"device": "cpu"}},
    "padded": {"backend": "transformers", "options": {"attn_implementation": "sdpa"}},
    "vllm": {
        "backend": "vllm",
        "options": {"enforce_eager": True, "enable_chunked_prefill": False},
    },
}


@pytest.fixture
def lab(make_lab, tiny_model):
    # Seeds come from the model's name, so it must not be that of a temporary folder.
    settings = {"model": "tiny", "weights": str(tiny_model), "trace": "think", "max_tokens": 40}
    return make_lab(backend="transformers", conditions=HOT, **settings)


@pytest.fixture(params=ENGINES)
def any_lab(request, lab):
    if request.param == "vllm":
        pytest.importorskip("vllm", reason="vLLM needs a GPU, so it is checked only where it is")
    lab.set(**ENGINES[request.param])
    return lab


@pytest.fixture
def tags(make_reader):
    return make_reader().tokenizer.think_tags


def by_condition(lab):
    rows = lab.rows()
    return {name: [r for r in rows if r.condition == name] for name in {r.condition for r in rows}}


def test_counts_are_those_of_the_ids_between_the_markers(any_lab, tags):
    any_lab("run")
    opener, closer = tags
    rows = [row for row in any_lab.rows() if row.status == "answered"]
    regular = [r for r in rows if r.reply["ids"].count(opener) == r.reply["ids"].count(closer) == 1]
    assert len(regular) > 10
    assert len({row.thinking_tokens for row in regular}) > 1  # the model's own top_k = 1 is off
    for row in regular:
        ids = row.reply["ids"]
        assert row.thinking_tokens == ids.index(closer) - ids.index(opener) - 1
        assert row.count_source == "ids"


def test_a_budget_is_kept_exactly_and_the_answer_follows(any_lab, tags):
    conditions = {f"b{budget}": {"temperature": 0, "thinking_budget": budget} for budget in (2, 30)}
    hot = HOT["hot"] | {"thinking_budget": 3}
    any_lab.set(conditions=conditions | {"hot": hot})
    any_lab("run")
    rows, (_, closer) = by_condition(any_lab), tags
    for free, cut, roomy in zip(rows["greedy"], rows["b2"], rows["b30"], strict=True):
        assert free.thinking_tokens > 2
        assert cut.reply["ids"][:4] == [*free.reply["ids"][:3], closer]
        assert (cut.status, cut.thinking_tokens) == ("answered", 2)
        assert cut.answer_text == f"\n\nAnswer: {cut.choice}"
        assert roomy.reply == free.reply
    assert max(row.thinking_tokens or 0 for row in rows["hot"]) == 3
    assert "error" not in {row.status for row in rows["hot"]}


def test_a_budget_counts_from_an_opener_in_the_prompt(lab, tiny_model, tags):
    folder = shutil.copytree(tiny_model, lab.study.folder / "weights")
    template = folder / "chat_template.jinja"
    template.write_text(template.read_text() + "<think>")
    lab.set(weights="weights", conditions={"short": {"temperature": 0, "thinking_budget": 2}})
    lab("run", "--condition", "short")
    assert {(row.reply["ids"].index(tags[1]), row.thinking_tokens) for row in lab.rows()} == {
        (2, 2)
    }


def test_with_thinking_off_there_is_no_trace_and_all_else_counts(any_lab, tags):
    any_lab.set(conditions={"off": {"temperature": 0, "thinking": False}})
    any_lab("run", "--condition", "off")
    assert len(any_lab.rows()) == 6
    for row in any_lab.rows():
        assert (tuple(row.reply["prompt_ids"][-2:]), row.trace, row.status) == (
            tags,
            "",
            "answered",
        )
        assert row.thinking_tokens == len(row.reply["ids"]) - 1


@pytest.mark.parametrize(
    ("condition", "written", "kept"),
    [
        ({"thinking": False}, "<think> word Answer", "<think></think> Answer"),
        ({"thinking_budget": 2}, "<think> so so</think> so", "<think> so so</think> so"),
        ({"thinking_budget": 2}, " so so so so", "<think> so so</think>"),
        ({"thinking_budget": 2}, "<think> so so</s> so so", "<think> so so</think>\n\n"),
        (
            {"thinking_budget": 1},
            "<think>" + " so" * 8 + " A\n wait",
            "<think> so</think>\n\nAnswer: A\n</s>",
        ),
        (
            {"thinking_budget": 2},
            "<think> so</think> word<think> so so",
            "<think> so</think> word<think> so</think>",
        ),
    ],
)
def test_a_model_cannot_get_round_its_condition(make_reader, condition, written, kept):
    reader = make_reader()
    sampling = reader.model.sampling("greedy").model_copy(update=condition)
    draft = Draft(SimpleNamespace(sampling=sampling), [0], 100, reader.tokenizer)
    for token in reader.tokenizer.encode(written):
        draft.add(token)
    assert reader.tokenizer.decode(draft.ids) == kept


@pytest.mark.parametrize(
    ("trace", "tokenizer", "condition", "complaint"),
    [
        ("think", "plain", {"effort": "low"}, "no levels of effort"),
        ("think", "plain", {"thinking": False}, "no such switch"),
        ("think", "opened", {"thinking": False}, "no such switch"),
        ("think", "unmarked", {"thinking_budget": 5}, "each of them one token"),
        ("harmony", "harmony", {"thinking_budget": 5}, "between <think> and </think>"),
    ],
)
def test_a_condition_that_cannot_happen_is_refused(
    make_reader, trace, tokenizer, condition, complaint
):
    reader = make_reader(trace, tokenizer)
    sampling = reader.model.sampling("greedy").model_copy(update=condition)
    with pytest.raises(StudyError, match=complaint):
        check_conditions(reader.model, reader.tokenizer, {"odd": sampling})


def test_a_sample_does_not_depend_on_its_batch_or_on_being_put_back(lab):
    from thinkcost.harness.backends.transformers import Transformers

    lab.set(batch_size=1)
    work = samples.missing(lab.study, "m")
    lab("run")
    backend = Transformers(work.model, work.model.weights, Tokenizer(work.model, lab.study.folder))
    together = {}
    for request in work.requests:
        backend.submit(request)
    while len(together) < len(work.requests):
        backend.batch.cache_tokens = 600 if 10 < backend.tokens < 40 else 2000
        together |= {request.key: reply.ids for request, reply in backend.collect()}
    alone = {(r.condition, r.item_version, r.run, r.rotation): r.reply["ids"] for r in lab.rows()}
    assert together == alone
    assert backend.tokens == sum(map(len, alone.values()))


def test_the_cap_and_the_context_both_truncate(lab, tiny_model):
    lab.set(max_tokens=3, conditions=None)
    lab("run")
    assert {(row.status, row.thinking_tokens) for row in lab.rows()} == {("truncated", 2)}
    shortest = min(row.prompt_tokens for row in lab.rows())
    lab.set(max_tokens=40, options={"max_position_embeddings": shortest + 1})
    assert "fill the model's context" in lab("run", "--yes", fails=True)
    assert [len(row.reply["ids"]) for row in lab.rows() if "ids" in row.reply].count(1) >= 1


def test_a_model_is_freed_for_the_next_without_waiting_for_the_collector(lab, monkeypatch):
    from thinkcost.harness.backends.transformers import loading

    load, networks = loading.load, []

    def load_with_a_cycle(*args):
        network = load(*args)
        network.hooks = [network]  # as a model spread over several devices has
        networks.append(weakref.ref(network))
        return network

    monkeypatch.setattr(loading, "load", load_with_a_cycle)
    gc.disable()
    try:
        lab("run")
        assert [network() for network in networks] == [None]
    finally:
        gc.enable()


def test_a_changed_chat_template_is_never_mixed_in(lab, tiny_model):
    folder = shutil.copytree(tiny_model, lab.study.folder / "weights")
    lab.set(weights="weights")
    lab("run", "--condition", "hot")
    template = folder / "chat_template.jinja"
    template.write_text(template.read_text().replace("<s>", "<s>Be kind."))
    lab.set(conditions={"hot": HOT["hot"] | {"runs": 5}})
    assert "set `revision`" in lab("run", "--condition", "hot", fails=True)
    assert len(lab.rows()) == 24


def test_a_missing_extra_or_model_is_explained(lab, tokenizers, monkeypatch):
    lab.set(weights=str(tokenizers / "plain"))
    assert "transformers can't load" in lab("run", fails=True)
    monkeypatch.setattr("thinkcost.harness.backends.engines.find_spec", lambda _: None)
    assert "pip install '.[local]'" in lab("run", fails=True)


def test_smollm2_writes_what_generate_writes(make_lab, one_thread):
    import torch

    from thinkcost.harness.backends.transformers import Transformers

    name, options = "HuggingFaceTB/SmolLM2-135M-Instruct", {"dtype": "float32"}
    lab = make_lab(backend="transformers", model=name, max_tokens=4, options=options)
    work = samples.missing(lab.study, "m")
    try:
        backend = Transformers(work.model, name, Tokenizer(work.model, lab.study.folder))
    except StudyError:
        missing("SmolLM2")
    for request in work.requests[:2]:
        backend.submit(request)
    _, ours = [reply for _ in range(5) for _, reply in backend.collect()]
    network = backend.batch.network
    network.set_attn_implementation("sdpa")
    theirs = network.generate(torch.tensor([ours.prompt_ids]).to(network.device), max_new_tokens=4)
    assert (theirs[0].tolist(), ours.precision) == (ours.prompt_ids + ours.ids, "float32")


def test_a_long_run_on_a_slow_cpu_says_how_long_and_what_is_faster(lab, monkeypatch):
    from thinkcost.harness.backends.transformers import estimate

    lab.set(options={"device": "cpu"})
    assert "will take" not in lab("run", "--condition", "greedy")
    monkeypatch.setattr(estimate, "time_step", lambda _step, rows, _length: rows)
    monkeypatch.setattr(estimate, "cpu_has_bfloat16", lambda: False)
    said = re.search(r"24 requests will take about (\d+) minutes at 40 tokens.*", lab("run"))
    assert 16 < int(said[1]) < 60  # at a token a second: 16 minutes of replies, and the prompts
    assert "llama.cpp" in said[0]


@pytest.mark.parametrize("chosen", [{}, {"VLLM_NO_USAGE_STATS": "0"}])
def test_vllm_spawns_its_workers_and_reports_usage_only_if_asked(make_reader, chosen):
    reader, seen, fake = make_reader(), {}, MagicMock()
    fake.LLM.side_effect = lambda *_, **__: seen.update(os.environ) or MagicMock()
    modules = {"vllm": fake, "vllm.sampling_params": fake}
    with patch.dict(sys.modules, modules), patch.dict(os.environ, chosen, clear=True):
        sys.modules.pop("thinkcost.harness.backends.vllm", None)
        from thinkcost.harness.backends.vllm import VLLM

        VLLM(reader.model, "weights", reader.tokenizer)
    assert seen["VLLM_WORKER_MULTIPROC_METHOD"] == "spawn"
    assert seen["VLLM_NO_USAGE_STATS"] == chosen.get("VLLM_NO_USAGE_STATS", "1")


@pytest.mark.parametrize(("ended", "timing"), [(3, "working for 0:20:00"), (60, "0:40:00 left")])
def test_the_time_left_is_not_guessed_from_the_first_replies_of_a_batch(capsys, ended, timing):
    model = ModelSummary("m", 180, {SampleStatus.ANSWERED: ended}, seconds=1200)
    with patch("thinkcost.cli.progress.LOG_EVERY_S", -1):
        Display()(RunSummary((model,)))
    assert timing in capsys.readouterr().out

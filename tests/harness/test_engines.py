"""Real models on the engines in this process."""

import shutil

import pytest

from studydb.errors import StudyError
from studydb.models import samples
from tests.support.needs import missing
from thinkcost.harness.backends import open_backend
from thinkcost.harness.parsing.reader import load_reader
from thinkcost.harness.runner import Budget, drive

HOT = {"hot": {"temperature": 1.3, "top_p": 0.99, "runs": 4}}


@pytest.fixture
def lab(make_lab, tiny_model):
    settings = {"model": str(tiny_model), "trace": "think", "max_tokens": 40, "conditions": HOT}
    return make_lab(backend="transformers", **settings)


@pytest.mark.parametrize("backend", ["transformers", "vllm"])
def test_counts_are_those_of_the_ids_between_the_markers(lab, make_reader, backend):
    if backend == "vllm":
        pytest.importorskip("vllm", reason="vLLM needs a GPU, so it is checked only where it is")
        lab.set(backend="vllm", options={"enforce_eager": True, "enable_chunked_prefill": False})
    lab("run")
    opener, closer = make_reader().tokenizer.encode("<think></think>")
    rows = [row for row in lab.rows() if row.status == "answered"]
    regular = [r for r in rows if r.reply["ids"].count(opener) == r.reply["ids"].count(closer) == 1]
    assert len(regular) > 15
    assert len({row.thinking_tokens for row in regular}) > 1  # the model's own top_k = 1 is off
    for row in regular:
        ids = row.reply["ids"]
        assert row.thinking_tokens == ids.index(closer) - ids.index(opener) - 1
        assert row.count_source == "ids"


def test_a_sample_does_not_depend_on_its_batch_or_on_being_put_back(lab):
    lab.set(batch_size=1)
    work = samples.missing(lab.study, "m")
    lab("run")
    reader, together = load_reader(work.model, lab.study.folder, print), []
    backend = open_backend(work.model, lab.study.folder, reader.tokenizer, None)
    backend.capacity, backend.cache_tokens = 64, 2000
    put_back = backend._keep
    backend._keep = lambda going: (setattr(backend, "cache_tokens", 900), put_back(going))
    drive("m", backend, reader, work.requests, together.extend, Budget())
    alone = {(r.condition, r.item_version, r.run, r.rotation): r.reply for r in lab.rows()}
    assert {sample.key: sample.reply for sample in together} == alone


def test_the_cap_and_the_context_both_truncate(lab, tiny_model):
    lab.set(max_tokens=3, conditions=None)
    lab("run")
    assert {(row.status, row.thinking_tokens) for row in lab.rows()} == {("truncated", 2)}
    shortest = min(row.prompt_tokens for row in lab.rows())
    lab.set(max_tokens=40, options={"max_position_embeddings": shortest + 1})
    assert "fill the model's context" in lab("run", "--yes", fails=True)
    assert [len(row.reply["ids"]) for row in lab.rows() if "ids" in row.reply].count(1) >= 1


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
    monkeypatch.setattr("thinkcost.harness.backends.find_spec", lambda _: None)
    assert "pip install '.[local]'" in lab("run", fails=True)


def test_smollm2_writes_what_generate_writes(make_lab, one_thread):
    lab = make_lab(
        backend="transformers", model="HuggingFaceTB/SmolLM2-135M-Instruct", max_tokens=6
    )
    work, ours = samples.missing(lab.study, "m"), []
    try:
        reader = load_reader(work.model, lab.study.folder, print)
        backend = open_backend(work.model, lab.study.folder, reader.tokenizer, None)
    except StudyError:
        missing("SmolLM2")
    import torch

    network = backend.network
    drive("m", backend, reader, work.requests[:2], ours.extend, Budget())
    shorter, longer = sorted((s.reply for s in ours), key=lambda reply: len(reply["prompt_ids"]))
    assert len(shorter["prompt_ids"]) < len(longer["prompt_ids"])  # so it was padded
    theirs = network.generate(torch.tensor([shorter["prompt_ids"]]), max_new_tokens=6)
    assert theirs[0].tolist() == shorter["prompt_ids"] + shorter["ids"]

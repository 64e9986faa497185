"""Measures from one forward pass, against the same sums done with transformers alone."""

import math
import shutil

import pytest
from scipy.stats import entropy

from studydb import frames
from studydb.db.tables import measures
from studydb.design import wording
from studydb.design.items import Item, add_items, main_items
from studydb.design.scoring import example_answer
from studydb.models import samples
from tests.harness import tiny
from tests.harness.test_engines import ENGINES
from tests.support.studies import configure

ENGINE = "thinkcost.harness.backends.transformers.Transformers"
NINE = tuple(f"Berries {letter}." for letter in "rstuvwxyz")
OTHER_ITEMS = [
    Item("nine", ("Story begins.",), NINE, "A|I", block=1),
    Item("typed", ("Story ends.\n\nSo then?",), (), "zq qz | Apples explain", block=1),
    Item("rule", ("1 1 4 6",), (), "make 24 from 1 1 4 6", block=1),
    Item("keyless", ("Story.",), (), "", block=1),
]


@pytest.fixture
def lab(make_lab, tiny_model):
    lab = make_lab(backend="transformers", model=str(tiny_model), trace="think", max_tokens=12)
    with lab.study.write() as db:
        add_items(db, OTHER_ITEMS)
    return lab


def stored(lab):
    return frames.load(lab.study).measures.set_index(["item_id", "measure"])["value"].to_dict()


def forget(lab):
    with lab.study.write() as db:
        db.execute(measures.delete())


def by_hand(study, folder, reply_start):
    """Each text is run whole and alone, and the item's tokens are found by their offsets."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    network = AutoModelForCausalLM.from_pretrained(folder)
    tokenizer = AutoTokenizer.from_pretrained(folder)

    def bits(text, start, end):
        encoded = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
        ids = torch.tensor([encoded.input_ids])
        inside = torch.tensor([[b > start and a < end for a, b in encoded.offset_mapping]])
        mean = network(ids, labels=ids.where(inside, -100)).loss.item()
        return mean * inside.sum().item() / math.log(2)

    with study.read() as db:
        items = main_items(db)
    found = {}
    for item in items:
        text = f"<s><|user|>{wording.prompt(study.wording, item)}<|assistant|>{reply_start}Answer:"
        instructions = study.wording.instructions.strip()
        start = text.index(instructions) + len(instructions) + 2
        found[item.item_id, "surprisal"] = bits(text, start, text.index("\n\nFinish with"))
        answers = {
            "typed": ["zq qz", "Apples explain"],
            "rule": [example_answer(item.answer)],
        }.get(item.item_id, "ABCDEFGHI"[: len(item.options)])
        own = [bits(f"{text} {answer}", len(text), math.inf) for answer in answers]
        if item.options:
            found[item.item_id, "option_entropy"] = entropy([2**-b for b in own], base=2)
        elif own:
            found[item.item_id, "answer_surprisal"] = min(own)
    return found


@pytest.mark.parametrize("engine", ENGINES)
def test_the_measures_match_plain_transformers(lab, tiny_model, engine):
    if engine == "vllm":
        pytest.importorskip("vllm", reason="vLLM needs a GPU, so it is checked only where it is")
    options = ENGINES[engine].get("options", {}) | {"dtype": "float32"}
    lab.set(**ENGINES[engine] | {"options": options})
    lab("run")
    expected = by_hand(lab.study, tiny_model, "<think></think>")
    assert len(expected) == 19
    assert stored(lab) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(
    ("trace", "template", "reply_start"),
    [
        ("think", "plain", "<think>\n\n</think>\n\n"),
        ("think", "opened", "<think>\n\n</think>\n\n"),
        ("harmony", "plain", "<|channel|>final<|message|>"),
        ("none", "plain", ""),
    ],
)
def test_a_model_with_no_switch_is_given_an_empty_trace(
    lab, tiny_model, monkeypatch, trace, template, reply_start
):
    monkeypatch.setattr("thinkcost.harness.runner.TRIAL_REPLIES", 99)  # it can't write harmony
    folder = shutil.copytree(tiny_model, lab.study.folder / "weights")
    (folder / "chat_template.jinja").write_text(tiny.TEMPLATES[template])
    lab.set(weights="weights", trace=trace, max_tokens=1)
    lab("run")
    assert stored(lab) == pytest.approx(by_hand(lab.study, folder, reply_start), abs=2e-3)


def test_a_model_whose_samples_are_stored_is_measured_once_and_asked_nothing(lab, monkeypatch):
    lab("run")
    first, rows = stored(lab), lab.rows()
    forget(lab)
    assert not samples.missing(lab.study, "m").requests
    assert "measured 10 items" in lab("run")
    assert (stored(lab), lab.rows()) == (first, rows)
    monkeypatch.delattr(ENGINE)
    assert lab("run") == "m: nothing is pending\n"


def test_another_wording_has_measures_of_its_own(lab):
    lab("run")
    configure(lab.study, task={"question": "Which berries?"})
    lab("run", "--yes")
    loaded = frames.load(lab.study)
    assert set(loaded.measures["version"]) == set(loaded.samples["version"])
    surprisal = loaded.measures.query("measure == 'surprisal'")
    assert surprisal.groupby("item_id")["value"].nunique().eq(2).all()


def test_weights_that_are_elsewhere_are_not_fetched_for_the_measures_alone(lab, tokenizers):
    lab("run")
    forget(lab)
    lab.set(weights=str(tokenizers / "switched"))
    assert "`thinkcost jobs write`" in lab("run")
    assert not stored(lab)


def test_a_failure_to_measure_is_reported_and_loses_no_sample(lab, monkeypatch):
    monkeypatch.setattr(f"{ENGINE}.log_probs", lambda *_: [[math.nan] * 999] * 9)
    assert "could not be measured" in lab("run")
    assert (len(lab.rows()), stored(lab)) == (10, {})


def test_measures_go_through_job_files_which_hold_no_key(lab, cli, tmp_path):
    lab("run")
    wanted = {key: value for key, value in stored(lab).items() if key[1] != "answer_surprisal"}
    forget(lab)
    lab("jobs", "write", "m", job := tmp_path / "job.jsonl")
    assert "zq qz" not in job.read_text()
    for shard in ("1/2", "2/2", "2/2"):
        cli("jobs", "run", job, "--shard", shard)
    lab("jobs", "import", tmp_path / "results")
    assert stored(lab) == wanted
    assert "nothing is pending" in lab("jobs", "write", "m", tmp_path / "again.jsonl")

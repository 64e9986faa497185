import json
import shutil
from pathlib import Path

import pytest
import tokenizers as tokenizers_library
from hypothesis import given
from hypothesis import strategies as st

from studydb.errors import StudyError
from studydb.models.samples import Reply
from studydb.models.status import SampleStatus
from studydb.settings.models import Model
from tests.harness.conftest import TWO
from tests.harness.server import completion
from tests.harness.test_scenarios import FORTY, generate, measured, reported, serve
from tests.support.needs import missing, shared_data
from thinkcost.harness.parsing.reader import Asked, Reader, tokenizer_of
from thinkcost.harness.parsing.tokenizer import Tokenizer
from thinkcost.harness.parsing.traces import MARKERS, ends_in_loop

RECORDED = Path(__file__).with_name("recorded")  # from vLLM 0.32 and llama-server, on SmolLM2
SMOLLM2 = Model(backend="transformers", model="HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.fixture(scope="module")
def smollm2():
    try:
        return Reader(SMOLLM2, Tokenizer(SMOLLM2, Path()))
    except StudyError:
        missing("SmolLM2's tokenizer")


@pytest.mark.parametrize(
    ("name", "status", "count", "source", "prompt"),
    [
        ("vllm-chat-stop", "unparsed", 7, "ids", 37),
        ("vllm-chat-length", "truncated", 8, "ids", 139),
        ("vllm-chat-n2", "truncated", 12, "ids", 139),
        ("llama-chat-stop", "unparsed", 7, "tokenizer", 37),
        ("llama-chat-logprobs-ids", "unparsed", 7, "tokenizer", 37),
        ("llama-chat-length", "truncated", 8, "tokenizer", 139),
        ("llama-chat-n2", "truncated", 12, "tokenizer", 139),
        ("vllm-error-context", "error", None, None, None),
        ("vllm-error-model", "error", None, None, None),
        ("llama-error-context", "error", None, None, None),
    ],
)
def test_recorded_server_replies(smollm2, name, status, count, source, prompt):
    reply = Reply(body=(RECORDED / f"{name}.json").read_text())
    reading = smollm2.read(reply, TWO)
    assert measured(reading) == (status, None, count)
    assert (reading.count_source, reading.prompt_tokens) == (source, prompt)
    assert Reader(SMOLLM2, None).read(reply, TWO).thinking_tokens == count


def test_our_prompt_ids_are_those_that_vllms_server_made(smollm2):
    [message] = json.loads((RECORDED / "vllm-chat-length.request.json").read_text())["body"][
        "messages"
    ]
    theirs = json.loads((RECORDED / "vllm-chat-length.json").read_text())["prompt_token_ids"]
    assert smollm2.tokenizer.encode(smollm2.tokenizer.render(message["content"])) == theirs


def test_recorded_openrouter_replies(make_reader):
    impossible = empty = 0
    for row in map(json.loads, shared_data("replies/openrouter.jsonl").read_text().splitlines()):
        trace = "harmony" if "gpt-oss" in row["model"] else "think"
        said, total = row["reasoning_tokens"], row["completion_tokens"]
        reply = {
            "content": row["output"],
            "finish": row["finish_reason"],
            "reasoning": row["thinking"],
            "usage": {"completion_tokens": total} | reported(said),
            "top": {"provider": row["provider"]},
        }
        reader = make_reader(trace)
        ours, theirs = serve(reader, **reply), serve(make_reader(trace, None), **reply)
        if not row["thinking"]:
            empty += 1
            assert measured(ours) == measured(theirs) == ("error", None, None)
            continue
        count = len(reader.tokenizer.encode(row["thinking"].strip()))
        assert measured(ours) == ("unparsed", None, count)  # none of them is an A or B question
        assert (ours.provider_tokens, ours.provider) == (said, row["provider"])
        assert theirs.thinking_tokens == (said if said <= total else None)
        impossible += said > total
    assert (impossible, empty) == (10, 2)


def test_without_a_trace_all_but_the_end_token_counts(make_reader):
    assert measured(generate(make_reader("none"), f"{FORTY} Answer: A")) == ("answered", "A", 43)
    assert measured(generate(make_reader("none"), "")) == ("unparsed", None, 0)


@pytest.mark.parametrize("text", ["<think>\n\n</think>Answer: A", "Answer: A"])
@pytest.mark.parametrize("tokenizer", ["plain", "unmarked"])
def test_a_skipped_trace_is_a_count_of_zero(make_reader, tokenizer, text):
    assert measured(generate(make_reader(tokenizer=tokenizer), text)) == ("answered", "A", 0)


def test_ids_that_cannot_be_read_do_not_show_that_a_trace_was_skipped(make_reader):
    reading = serve(make_reader(tokenizer=None), choice={"token_ids": [4, 70, 5, 80, 1]})
    assert reading.thinking_tokens is None


def test_a_second_stretch_of_thought_counts_and_is_no_answer(make_reader):
    text = "<think> word</think>Answer: B<think> Answer: A</think>"
    assert measured(generate(make_reader(), text)) == ("answered", "B", 4)


def test_an_answer_cut_at_the_cap_is_no_choice(make_reader):
    reading = generate(make_reader(), f"<think>{FORTY}</think>Answer: A, or rather", "length")
    assert measured(reading) == ("truncated", None, 40)


def test_markers_of_several_tokens_are_found_in_the_text(make_reader):
    reading = generate(make_reader(tokenizer="unmarked"), f"<think>.{FORTY}</think>B")
    assert (*measured(reading), reading.count_source) == ("answered", "B", 41, "tokenizer")


def test_ids_of_another_tokenizer_are_not_split(make_reader):
    reading = serve(make_reader(), reasoning="." + FORTY, choice={"token_ids": [4, 70, 5, 80, 1]})
    assert (*measured(reading), reading.count_source) == ("answered", "B", 41, "tokenizer")


def read(reader, asked, *args, **kw):
    return reader.read(Reply(body=json.dumps(completion(*args, **kw))), asked)


@pytest.mark.parametrize("rotation", range(4))
def test_a_rotated_choice_is_stored_as_the_items_own(make_reader, rotation):
    asked, reader = Asked(("north", "east", "south", "west"), rotation), make_reader()
    assert read(reader, asked, "Answer: B").choice == "BCDA"[rotation]
    assert read(reader, asked, "Answer: South").choice == "C"


def test_a_typed_answer_is_stored_as_it_was_written(make_reader):
    assert read(make_reader(), Asked(()), "Answer: **forty  two**.").choice == "forty two"


COAT = "The coat is wet, so she walked."
PARTS = [
    {"type": "thinking", "thinking": [{"type": "text", "text": COAT}]},
    {"type": "text", "text": "Answer: B"},
]


@pytest.mark.parametrize(
    ("content", "reasoning", "choice", "count"),
    [
        ("Answer: (B) she missed the bus", COAT, "B", 9),
        (
            "Answer: B",
            "I must write </think> before I reply. The coat is wet, so she walked, "
            "and the bus story cannot explain that.",
            "B",
            27,
        ),
        ("Answer: B\n</think>", COAT, "B", 9),
        ("The answer is A. No.</think>She walked home.", COAT, None, 9),
        (f"<think>{COAT}</think>Answer: B\n</think>\n", None, "B", 9),
        ("<think>Answer: A</think>Answer: B", COAT, "B", 12),
        (PARTS, None, "B", 9),
        ("Answer: B \ud83d", COAT, "B", 9),
    ],
)
def test_a_trace_in_an_odd_place_is_counted_whole(smollm2, content, reasoning, choice, count):
    reader = Reader(SMOLLM2.model_copy(update={"trace": "think"}), smollm2.tokenizer)
    reading = read(reader, TWO, content, reasoning=reasoning)
    assert (reading.choice, reading.thinking_tokens) == (choice, count)


@pytest.mark.parametrize("trace", ["think", "none"])
@pytest.mark.parametrize(
    ("opener", "closer"),
    [
        ("<mm:think>", "</mm:think>"),
        ("", "</seed:think>"),
        ("<think>", "</think>"),
        ("[THINK]", "[/THINK]"),
        ("◁think▷", "◁/think▷"),
        ("<reasoning>", "</reasoning>"),
        ("<|begin_of_thought|>", "<|end_of_thought|>"),
        ("<|channel|>analysis<|message|>", "<|end|><|channel|>final<|message|>"),
    ],
)
def test_no_choice_is_read_from_inside_any_kind_of_trace(make_reader, trace, opener, closer):
    reader, thought = make_reader(trace), f"{opener}The answer is A. No, the coat is wet."
    assert serve(reader, f"{thought}{closer}She walked home.").status == "unparsed"
    assert serve(reader, f"{thought}{closer}").choice is None
    assert serve(reader, f"{thought}{closer}B").choice == "B"
    assert not opener or serve(reader, thought).choice is None


@pytest.mark.parametrize("turn", ["<|im_start|>user", "<|user|>", "<｜User｜>"])
def test_an_answer_to_a_question_that_the_model_made_up_is_not_read(make_reader, turn):
    made_up = f"\n{turn}\nWhat is the capital of Canada?\nAnswer: B"
    assert serve(make_reader(), made_up).choice is None
    assert serve(make_reader(), f"Answer: A{made_up}").choice == "A"


OFF = Asked(TWO.options, thinking=False)


@pytest.mark.parametrize("empty", ["", "<think>\n\n</think>"])
def test_with_thinking_off_all_that_is_written_counts(make_reader, empty):
    reading = read(make_reader(), OFF, f"{empty}.{FORTY} Answer: A", reasoning=None)
    assert measured(reading) == ("answered", "A", 44)


@pytest.mark.parametrize(
    ("asked", "reply"),
    [
        (OFF, {"reasoning": "hmm"}),
        (OFF, {"content": "<think>hmm</think>Answer: B"}),
        (OFF, {"content": "<think>hmm", "finish": "length"}),
        (OFF, {"content": "[THINK]hmm[/THINK]Answer: B"}),
        (OFF, {"usage": reported(40)}),
        (Asked(TWO.options, thinking_budget=30), {"reasoning": FORTY}),
        (Asked(TWO.options, thinking_budget=30), {"reasoning": FORTY, "finish": "length"}),
        (Asked(TWO.options, thinking_budget=30), {"usage": reported(40)}),
    ],
)
@pytest.mark.parametrize("tokenizer", ["plain", None])
def test_a_condition_that_did_not_happen_has_no_result(make_reader, tokenizer, asked, reply):
    reading = read(make_reader(tokenizer=tokenizer), asked, **reply)
    assert measured(reading) == ("error", None, None)
    assert ("budget of 30" if asked.thinking else "switched off") in reading.answer_text


@pytest.mark.parametrize(("budget", "status"), [(40, "answered"), (39, "error")])
def test_a_budget_is_held_to_the_very_id(make_reader, budget, status):
    reader = make_reader()
    reply = Reply(ids=reader.tokenizer.encode(f"<think>{FORTY}</think>B</s>"), finish="stop")
    assert reader.read(reply, Asked(TWO.options, thinking_budget=budget)).status == status


def test_a_servers_tokenizer_counts_as_an_engines_does(tokenizers, tmp_path):
    folder = shutil.copytree(tokenizers / "plain", tmp_path / "plain")
    truncating = tokenizers_library.Tokenizer.from_file(str(folder / "tokenizer.json"))
    truncating.enable_truncation(5)
    truncating.save(str(folder / "tokenizer.json"))
    settings = {"model": "m:1", "trace": "think", "tokenizer": "plain"}
    served = Tokenizer(Model(backend="vllm", **settings), tmp_path, only_counts=True)
    local = Tokenizer(Model(backend="vllm", **settings), tokenizers)
    text = f"<think>{FORTY} é </think></s>"
    assert served.encode(text) == local.encode(text)
    assert served.decode(served.encode(text)) == text
    assert (served.think_tags, served.special_ids) == (local.think_tags, local.special_ids)


def test_readers_of_the_first_release_are_out_of_date(make_reader):
    with_one, without = make_reader(), make_reader(tokenizer=None)
    assert with_one.name != "think plain"
    assert without.name != "think"
    names = with_one.name, "think plain", without.name, "think"
    assert list(map(tokenizer_of, names)) == ["plain", "plain", "", ""]


def test_only_repetition_up_to_the_end_is_a_loop():
    counting = " ".join(map(str, range(3000)))
    assert ends_in_loop(counting + "!" * 100)
    assert ends_in_loop(counting[:3000] * 4 + counting[:17] + "\ufffd")
    assert not ends_in_loop("no, " * 100 + counting)
    assert not ends_in_loop(counting + "......")
    assert not ends_in_loop("")


_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["message", "code"]), inner),
    max_leaves=4,
)
_texts = st.lists(st.sampled_from([*MARKERS["think"], *MARKERS["harmony"], "final", "B", "\0"]))
_bodies = st.builds(
    completion,
    _texts.map("".join) | _values,
    st.sampled_from(["stop", "length", None, "odd"]),
    reasoning=st.none() | _texts.map("".join),
    usage=st.dictionaries(st.sampled_from(["cost", "completion_tokens"]), _values, max_size=1),
    choice=st.dictionaries(st.just("token_ids"), st.lists(st.integers(0, 12) | st.integers())),
    top=st.dictionaries(st.sampled_from(["error", "choices", "provider"]), _values, max_size=1),
)


@pytest.mark.parametrize("trace", MARKERS)
def test_any_body_gives_a_reading(make_reader, trace):
    readers = make_reader(trace), make_reader(trace, None)

    @given(_bodies.map(json.dumps) | st.text() | st.just("[" * 100_000))
    def check(body):
        for reading in (reader.read(Reply(body=body), TWO) for reader in readers):
            assert reading.status in set(SampleStatus)
            assert (reading.choice is not None) == (reading.status == "answered")
            assert "\0" not in f"{reading.trace}{reading.answer_text}{reading.provider}"

    check()

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from studydb.errors import StudyError
from studydb.participants.exclusions import STATUSES
from studydb.settings.models import Model
from tests.harness.conftest import TWO, load_reader
from tests.harness.server import completion
from tests.harness.test_scenarios import FORTY, generate, measured, reported, serve
from tests.support.needs import missing, shared_data
from thinkcost.harness.parsing.reader import Asked, Reader
from thinkcost.harness.parsing.replies import Reply
from thinkcost.harness.parsing.traces import MARKERS, ends_in_loop

SMOLLM2 = Model(backend="transformers", model="HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.fixture(scope="module")
def smollm2():
    try:
        return load_reader(SMOLLM2, Path(), print)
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
    reply = Reply(body=shared_data(f"replies/servers/{name}.json").read_text())
    reading = smollm2.read(reply, TWO)
    assert measured(reading) == (status, None, count)
    assert (reading.count_source, reading.prompt_tokens) == (source, prompt)
    assert Reader(SMOLLM2, None).read(reply, TWO).thinking_tokens == count


def test_our_prompt_ids_are_those_that_vllms_server_made(smollm2):
    folder = shared_data("replies/servers")
    [message] = json.loads((folder / "vllm-chat-length.request.json").read_text())["body"][
        "messages"
    ]
    theirs = json.loads((folder / "vllm-chat-length.json").read_text())["prompt_token_ids"]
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
def test_a_skipped_trace_has_no_length(make_reader, text):
    assert measured(generate(make_reader(), text)) == ("answered", "A", 0)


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


def test_a_swapped_choice_is_stored_as_the_items_own(make_reader):
    reply = Reply(body=json.dumps(completion("Answer: A", reasoning="hmm")))
    assert make_reader().read(reply, Asked(TWO.options, rotation=1)).choice == "B"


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
            assert reading.status in STATUSES
            assert (reading.choice is not None) == (reading.status == "answered")
            assert "\0" not in f"{reading.trace}{reading.answer_text}{reading.provider}"

    check()

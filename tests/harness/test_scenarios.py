"""Ways in which other harnesses and servers have miscounted, or misread an answer."""

import json
from datetime import datetime

import pytest

from studydb.design.items import main_items
from studydb.models.samples import Reply
from studydb.models.traces import first_replies
from tests.harness.conftest import TWO
from tests.harness.server import by_seed, completion

FORTY = " word" * 40


def generate(reader, text, finish="stop"):
    """Read `text` as an engine in this process would have given it."""
    tokenizer = reader.tokenizer
    ids = tokenizer.encode(text) + [tokenizer.end_id] * (finish == "stop")
    prompt_ids = tokenizer.encode(tokenizer.render("Which?"))
    return reader.read(Reply(prompt_ids=prompt_ids, ids=ids, finish=finish), TWO)


def serve(reader, *args, **kw):
    return reader.read(Reply(body=json.dumps(completion(*args, **kw))), TWO)


def measured(reading):
    return reading.status, reading.choice, reading.thinking_tokens


def reported(tokens):
    return {"completion_tokens_details": {"reasoning_tokens": tokens}}


@pytest.mark.parametrize("route", [generate, serve])
def test_an_opener_in_the_prompt_starts_the_trace(make_reader, route):
    reading = route(make_reader(tokenizer="opened"), "." + " word" * 39 + "</think>B")
    assert measured(reading) == ("answered", "B", 40)


@pytest.mark.parametrize("route", [generate, serve])
@pytest.mark.parametrize(("tokenizer", "opener"), [("opened", ""), ("plain", "<think>")])
def test_a_trace_cut_at_the_cap_has_its_count_and_no_choice(make_reader, route, tokenizer, opener):
    reader, trace = make_reader(tokenizer=tokenizer), "so the answer is A, but wait"
    reading = route(reader, opener + trace, "length")
    assert measured(reading) == ("truncated", None, len(reader.tokenizer.encode(trace)))


@pytest.mark.parametrize("route", [generate, serve])
@pytest.mark.parametrize(("tokenizer", "opener"), [("opened", ""), ("plain", "<think>")])
def test_a_stop_inside_the_trace_has_no_choice_and_no_cost(make_reader, route, tokenizer, opener):
    reading = route(make_reader(tokenizer=tokenizer), opener + "hmm. Answer: A")
    assert measured(reading) == ("unfinished", None, None)


def test_without_a_tokenizer_a_preset_knows_that_the_prompt_opens_the_trace(make_reader):
    reader = make_reader(tokenizer=None, model="deepseek/deepseek-r1")
    assert measured(serve(reader, "hmm. Answer: A")) == ("unfinished", None, None)


def test_a_loop_is_counted_as_one_and_never_asked_again(lab, server):
    loop = "Let me think." + " But wait, maybe so." * 30 + " But wa"
    server.answer = lambda _: completion(None, "length", reasoning=loop)
    assert "6 looped" in lab("run")
    lab("run")
    assert len(server.requests) == 6
    assert all(row.thinking_tokens > 100 and row.choice is None for row in lab.rows())


def test_our_count_stands_where_the_provider_says_zero(make_reader):
    reading = serve(make_reader(), reasoning="." + FORTY, usage=reported(0))
    assert (reading.thinking_tokens, reading.count_source) == (41, "tokenizer")
    assert reading.provider_tokens == 0


@pytest.mark.parametrize(("said", "count"), [(0, None), (None, None), (51, None), (40, 40)])
def test_with_no_tokenizer_only_a_possible_count_is_taken(make_reader, said, count):
    reading = serve(make_reader(tokenizer=None), reasoning=FORTY, usage=reported(said))
    assert (reading.thinking_tokens, reading.count_source) == (count, count and "provider")


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (completion(None), "error"),
        (completion(None, "length", reasoning="hmm"), "truncated"),
        (completion(None, reasoning="hmm"), "unfinished"),
        ({"error": {"code": 502, "message": "Provider returned error"}}, "error"),
        (completion("Answer: A", "error", choice={"error": {"message": "cut off"}}), "error"),
        ({"choices": None}, "error"),
        (b"<html>Bad gateway\0</html>", "error"),
    ],
)
def test_an_empty_or_failed_200_is_kept_as_it_came(lab, server, body, status):
    server.answer = lambda _: body
    lab("run", fails=status == "error")
    raw = body.decode() if isinstance(body, bytes) else json.dumps(body)
    assert [(r.status, r.choice, r.reply["body"]) for r in lab.rows()] == [(status, None, raw)] * 6


@pytest.mark.parametrize(
    "message",
    [
        {"reasoning": "." + FORTY},
        {"reasoning_content": "." + FORTY},
        {"reasoning": "." + FORTY, "reasoning_content": "." + FORTY},
        {"reasoning": "", "reasoning_content": f"\n.{FORTY}\n"},
        {"reasoning": f"<think>.{FORTY}</think>"},
        {"content": f"<think>\n.{FORTY}\n</think>\n\nAnswer: B"},
        {"content": f".{FORTY}</think>Answer: B"},
        {"content": f"<think>.{FORTY}</think>Answer: B", "reasoning": "." + FORTY},
    ],
)
@pytest.mark.parametrize("tokenizer", ["plain", "opened"])
def test_the_count_is_the_same_wherever_the_trace_comes(make_reader, message, tokenizer):
    assert measured(serve(make_reader(tokenizer=tokenizer), **message)) == ("answered", "B", 41)


def test_each_run_has_its_own_seed_and_keeps_it_after_a_resume(make_lab, served, server):
    conditions = {"warm": {"temperature": 0.6, "runs": 25}}
    whole, resumed = (make_lab(**served, conditions=conditions) for _ in range(2))
    assert "identical" not in whole("run", "--condition", "warm")
    assert len({request["seed"] for request in server.requests}) == 150
    server.answer = lambda body: by_seed(body) if len(server.requests) < 200 else (402, {}, {})
    resumed("run", "--condition", "warm", fails=True)
    assert 0 < len(resumed.rows()) < 150
    server.answer = by_seed
    resumed("run", "--condition", "warm")
    assert [row.trace for row in resumed.rows()] == [row.trace for row in whole.rows()]


def test_identical_traces_are_reported(lab, server):
    server.answer = lambda _: completion(reasoning=FORTY)
    lab.set(conditions={"warm": {"temperature": 0.6, "runs": 3}})
    assert "m, warm: 12 traces are identical" in lab("run")


def test_temperature_zero_is_sent_with_every_other_field(lab, server):
    lab("run")
    off = {"temperature": 0, "top_p": 1, "top_k": 0, "min_p": 0, "repetition_penalty": 1}
    assert server.requests[0].items() >= (off | {"max_tokens": 32768}).items()


@pytest.mark.parametrize(
    "answer", ["ANSWER: **B**", "Answer: $B$", "Answer: (b)", r"\boxed{\text{B}}", "Hypothesis B"]
)
def test_a_dressed_up_answer_is_read(make_reader, answer):
    assert generate(make_reader(), f"<think> hmm</think>{answer}").choice == "B"


def test_the_last_answer_stands_and_the_trace_is_never_searched(make_reader):
    reader, trace = make_reader(), "<think>Answer: A</think>"
    assert generate(reader, trace + "Answer: a neighbour's hose fits.\nAnswer: B").choice == "B"
    assert generate(reader, trace + "Hard to say.").choice is None


def test_both_options_are_unparsed_and_keep_their_cost(make_reader):
    reading = generate(make_reader(), f"<think>{FORTY}</think>Answer: A or B")
    assert measured(reading) == ("unparsed", None, 40)


def test_the_prompt_has_one_bos_and_its_length_is_that_of_the_ids_sent(make_lab, tiny_model):
    lab = make_lab(backend="transformers", model=str(tiny_model), trace="think")
    lab("run")
    for row in lab.rows():
        sent = row.reply["prompt_ids"]
        assert (sent[0], sent.count(0), len(sent)) == (0, 1, row.prompt_tokens)


def test_a_special_closer_is_found_in_the_ids_though_the_text_has_lost_it(make_reader):
    reader = make_reader()
    ids = reader.tokenizer.encode(f"<think>{FORTY} Answer: A</think>B</s>")
    reading = serve(reader, f"{FORTY} Answer: AB", choice={"token_ids": ids})
    assert (*measured(reading), reading.count_source) == ("answered", "B", 43, "ids")


@pytest.mark.parametrize("route", [generate, serve])
def test_harmony_sums_the_analysis_messages_and_answers_from_final(make_reader, route):
    messages = [
        ("analysis", "." + " word" * 6),
        ("commentary to=functions.look", "Answer: A"),
        ("analysis", ". Answer: A"),
        ("final", "Answer: B"),
    ]
    text = "<|end|><|start|>assistant".join(f"<|channel|>{c}<|message|>{m}" for c, m in messages)
    reader = make_reader("harmony", "harmony")
    assert measured(route(reader, text + "<|return|>" * (route is serve))) == ("answered", "B", 11)
    unfinished = text[: text.index("<|channel|>final")]
    assert measured(route(reader, unfinished)) == ("unfinished", None, None)


def test_a_dated_prompt_is_the_same_on_two_days(make_reader, monkeypatch):
    prompts = set()
    for day in (1, 2):
        clock = type("Clock", (), {"now": lambda day=day: datetime(2030, 1, day)})
        monkeypatch.setattr("transformers.utils.chat_template_utils.datetime", clock)
        prompts.add(make_reader("harmony", "harmony").tokenizer.render("Which?", "low"))
    [prompt] = prompts
    assert "Current date: 2025-08-05 Reasoning: low" in prompt


def test_a_long_trace_is_shown_with_its_end_and_says_what_is_left_out(lab, server, monkeypatch):
    monkeypatch.setattr("studydb.models.traces.CHARACTERS_BY_EYE", 100)
    server.answer = lambda _: completion(reasoning=f"hmm{FORTY} done")
    lab("run")
    with lab.study.read() as db:
        [reply] = first_replies(db, main_items(db)[0], 5)
    assert (reply.model, reply.status, reply.answer_text) == ("m", "answered", "Answer: B")
    assert "108 characters left out" in reply.trace
    assert reply.trace.endswith("done")

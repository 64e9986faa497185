"""Batch results and Inspect logs."""

import json

import pytest

from studydb import frames
from studydb.io.reading.grids.json_files import zipfile
from studydb.models.traces import read_traces
from tests.studydb.io.conftest import FOUR


def batch_result(item, text, tokens, ending="stop"):
    usage = {"prompt_tokens": 40, "completion_tokens_details": {"reasoning_tokens": tokens}}
    message = {"content": text, "reasoning": f"About {item}."}
    body = {
        "model": "r",
        "choices": [{"message": message, "finish_reason": ending}],
        "usage": usage,
    }
    return {"custom_id": item, "response": {"status_code": 200, "body": body}, "error": None}


def response(item, text, tokens, status="completed", reason=None):
    """A batch result of the Responses API."""
    thought = [{"type": "reasoning_text", "text": f"About {item}."}]
    summary = [{"type": "summary_text", "text": "Answer: B"}]
    output = [{"type": "reasoning", "summary": summary, "content": thought}]
    output += [{"type": "message", "content": [{"type": "output_text", "text": text}]}] * bool(text)
    usage = {"input_tokens": 40, "output_tokens_details": {"reasoning_tokens": tokens}}
    body = {"model": "r", "status": status, "output": output, "usage": usage}
    body |= {"reasoning": {"effort": "medium"}, "incomplete_details": reason and {"reason": reason}}
    return {"custom_id": item, "response": {"status_code": 200, "body": body}, "error": None}


def inspect_sample(item, text, tokens, ending="stop"):
    content = [{"type": "reasoning", "reasoning": f"About {item}.", "redacted": False}]
    content.append({"type": "text", "text": text})
    usage = {"input_tokens": 30, "input_tokens_cache_read": 10, "reasoning_tokens": tokens}
    choices = [{"message": {"content": content}, "stop_reason": ending}]
    output = {"model": "r", "choices": choices, "usage": usage}
    return {"id": item, "epoch": 1, "output": output, "total_time": float("nan")}


def lines(*records):
    return "\n".join(map(json.dumps, records))


BATCH = lines(
    batch_result("001", "Answer: A", 64),
    batch_result("002", "So, Answer: B", 192, "length"),
    {"custom_id": "Q3", "response": None, "error": {"code": "batch_expired"}},
)
RESPONSES = lines(
    response("001", "Answer: A", 64),
    response("002", "", 192, "incomplete", "max_output_tokens"),
    response("Q3", "Answer: A", 8, "failed"),
)
SAMPLES = [
    inspect_sample("001", "Answer: A", 64),
    inspect_sample("002", "So, Answer: B", 192, "max_tokens"),
    {"id": "Q3", "epoch": 1, "output": {"model": "api/r", "choices": []}},
]
HEADER = {"version": 2, "status": "success", "plan": {"config": {"temperature": 0}}}
NESTED = [
    "--column=item_id=custom_id",
    "--column=thinking_tokens=response.body.usage.completion_tokens_details.reasoning_tokens",
    "--column=choice=response.body.choices[0].message.content",
]


def eval_log(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_ZSTANDARD) as archive:
        for sample in SAMPLES:
            archive.writestr(f"samples/{sample['id']}_epoch_1.json", json.dumps(sample))
        archive.writestr("header.json", json.dumps(HEADER))
    return [path]


@pytest.mark.parametrize("form", ["batch", "batch, by paths", "responses", "eval", "json"])
def test_each_form_gives_the_same_samples(importer, tmp_path, form):
    content, *options = {
        "batch": [BATCH, "--condition=greedy"],
        "batch, by paths": [BATCH, "--condition=Greedy", "--model=r", *NESTED],
        "responses": [RESPONSES, "--condition=greedy"],
        "eval": [eval_log(tmp_path / "log.eval")],
        "json": [json.dumps(HEADER | {"samples": SAMPLES, "reductions": [{"samples": []}]})],
    }[form]
    importer("models", content, *options)
    facts = importer.samples("model", "condition", "run", "count_source")
    assert set(facts) == {("r", "greedy", 1, "provider")}
    assert importer.samples("choice", "status") == [
        ("A", "answered"),
        ("", "truncated"),
        ("", "error"),
    ]
    assert importer.samples("prompt_tokens", "thinking_tokens")[:2] == [(40, 64), (40, 192)]
    with importer.study.read() as db:
        first = frames.load_samples(importer.study)["sample_id"].tolist()[:1]
        assert next(read_traces(db, first))[1:] == ("About 001.", "Answer: A")


def test_a_batch_and_its_retry_import_together_or_in_any_order(importer, save):
    files = [save(BATCH, "first.jsonl"), save(lines(batch_result("Q3", "A", 9)), "retry.jsonl")]
    assert "Added 3; 0" in importer("models", files)
    assert "Added 0; 3" in importer("models", files[:1])
    assert importer.samples("status")[2] == ("answered",)


def test_a_wrong_path_or_a_damaged_log_is_named(importer, save):
    said = importer.refusal("models", BATCH, "--column=thinking_tokens=response.body.nope")
    assert "no record has a field 'response.body.nope'" in said
    assert "response.body.usage.prompt_tokens" in said
    assert "not an Inspect log" in importer.refusal("models", [save(b"PK\x03\x04", "log.eval")])


def test_a_reply_is_read_by_the_order_shown_and_never_from_its_trace(make_importer):
    importer = make_importer(FOUR)
    replies = "<think>Answer: A</think>Answer: B", "<think>Answer: A", "Hmm."
    rows = (
        {"item_id": "a", "rotation": n, "thinking_tokens": 5, "reply": reply}
        for n, reply in enumerate(replies, 1)
    )
    importer("models", lines(*rows), "--model=m")
    assert importer.samples("choice", "status") == [
        ("C", "answered"),
        ("", "unfinished"),
        ("", "unparsed"),
    ]

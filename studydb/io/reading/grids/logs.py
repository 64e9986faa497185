"""Batch results and Inspect logs, whose nested fields are known, as the columns of samples."""

from collections.abc import Callable, Collection
from typing import Any

from studydb.io.reading.grids.fields import find
from studydb.io.reading.grids.grid import BadRow
from studydb.models.replies import Completion, Usage
from studydb.models.status import SampleStatus

Record = dict[str, Any]

FIELDS = (
    *("item_id", "model", "run", "prompt_tokens", "thinking_tokens"),
    *("reply", "trace", "status", "temperature", "effort", "count_source"),
)
# A log's own fields that mean something else than our columns of those names, or are only bulk.
NOT_COLUMNS = (
    *("version", "source", "id", "epoch", "custom_id", "response", "input", "output"),
    *("messages", "events", "attachments", "scores", "store", "model_usage", "plan"),
)
INSPECT_KEYS = (
    *("id", "epoch", "input", "target", "messages", "output"),
    *("scores", "metadata", "store", "model_usage", "error", "plan"),
)

# Any other reason to stop leaves no whole reply. A reply with no reason is taken as whole.
_WHOLE = ("stop", "unknown", "none")
_CUT_OFF = ("length", "max_tokens", "model_length")


def flattener(keys: Collection[str]) -> Callable[[Record], Record] | None:
    """Choose the function that reads records with these keys, if they are of a known kind."""
    if {"id", "epoch", "output"} <= set(keys):
        return _inspect_sample
    return _batch_result if {"custom_id", "response", "error"} <= set(keys) else None


def _at(record: Any, path: str) -> Any:
    return find(record, path.split("."))


def _status(ending: object) -> SampleStatus | None:
    word = str(ending).strip().casefold()
    if word in _CUT_OFF:
        return SampleStatus.TRUNCATED
    return None if word in _WHOLE else SampleStatus.ERROR


def _joined(parts: Any) -> Any:
    is_text = isinstance(parts, list) and all(isinstance(part, str) for part in parts)
    return "\n".join(parts) if is_text else parts


def _batch_result(record: Record) -> Record:
    """Read a line of OpenAI's batch format, which vLLM and others write too."""
    try:
        reply = Completion.of(_at(record, "response.body") or {})
    except ValueError:
        raise BadRow("the response is not a chat completion, nor of the Responses API") from None
    failed = record.get("error") or reply.fault or not reply.choices
    usage = reply.usage or Usage()
    return {
        "item_id": record.get("custom_id"),
        "model": reply.model,
        "run": 1,
        "prompt_tokens": usage.prompt_tokens or None,
        "thinking_tokens": usage.reasoning_tokens,
        "count_source": "provider",
        "reply": reply.answer,
        "trace": None if reply.is_summary else reply.reasoning,
        "status": SampleStatus.ERROR if failed else _status(reply.finish),
    }


def _inspect_sample(record: Record) -> Record:
    choice, usage = _at(record, "output.choices.0"), _at(record, "output.usage")
    content = _at(choice, "message.content")
    parts = content if isinstance(content, list) else []
    # Inspect counts cached tokens apart from the others.
    prompt = (_at(usage, f"input_tokens{part}") for part in ("", "_cache_read", "_cache_write"))
    ending = _at(choice, "stop_reason")
    return {
        "item_id": record.get("id"),
        "model": _at(record, "output.model") if choice else None,
        "run": record.get("epoch"),
        "prompt_tokens": sum(count for count in prompt if isinstance(count, int)) or None,
        "thinking_tokens": _at(usage, "reasoning_tokens"),
        "count_source": "provider",
        "reply": _joined(find(parts, ["text"])) if parts else content,
        "trace": _joined(find([p for p in parts if not _at(p, "redacted")], ["reasoning"])),
        "status": _status(ending) if choice else SampleStatus.ERROR,
        "temperature": _at(record, "plan.config.temperature"),
        "effort": _at(record, "plan.config.reasoning_effort"),
    }

"""The columns of an export's tables, which an import knows again."""

from studydb.design.formats import LETTERS

OPTIONS = [f"option_{letter}" for letter in LETTERS.lower()]
ITEM_TEXT = ["context", *OPTIONS]
ITEM_COLUMNS = ["item_id", "block", "item_version", *ITEM_TEXT, "answer", "word_count", "simulated"]
_SAMPLE_KEY = ["model", "condition", "version", "item_id", "run", "swapped"]

COLUMNS = {
    "items": ITEM_COLUMNS,
    "participants": [
        *("participant_id", "kind", "progress", "block", "planned", "trials", "duration_s"),
        *("flags", "excluded", "simulated"),
    ],
    "trials": [
        *("participant_id", "item_id", "block", "position", "phase", "choice", "correct", "rt_ms"),
        *("excluded", "swapped", "item_version", "old_version", "onset_source", "hidden_ms"),
        *("seen_before", "flags", "simulated", "rotation", "first_key_ms", "kind"),
    ],
    "samples": [
        *_SAMPLE_KEY,
        *("prompt_tokens", "thinking_tokens", "choice", "status", "excluded", "count_source"),
        *("provider", "parameters", "effort", "source", "simulated"),
        *("rotation", "temperature", "instructions", "thinking", "thinking_budget"),
        *("main", "correct", "cost", "address"),
    ],
    "traces": [*_SAMPLE_KEY, "trace", "answer_text", "simulated", "rotation"],
}

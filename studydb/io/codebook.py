"""The columns of an export and their meaning. A column that is not listed here is not exported."""

MEANINGS = {
    "item_id": "The item's id.",
    "block": "The block, from 1. 0 is practice, and the unused pool has none.",
    "item_version": "The version of the item's wording, from 1. Mending an item makes a new one.",
    "context": "The lines above the options, one a line.",
    "option_a": "The words of option A.",
    "option_b": "The words of option B.",
    "answer": "The right option, A or B.",
    "word_count": "Words in the context and both options, split on white space.",
    "participant_id": "A person's label in this study. It is not their id on any platform.",
    "kind": "How the person came: prolific, pilot, imported or simulated.",
    "progress": "How far the person got, such as started or completed.",
    "planned": "Main trials in the person's block. Unknown for imported people.",
    "trials": "Main trials that the person answered.",
    "duration_s": "Seconds from the person's start to their finish.",
    "flags": "The person's signs of automation, joined by semicolons. They exclude nobody.",
    "position": "The trial's place in the person's session, from 0.",
    "phase": "practice, main or attention. Only main trials are analysed.",
    "old_version": "The item was mended after this trial.",
    "swapped": "Option B came first: on the left for a person, listed first for a model.",
    "choice": "The option chosen, as the item's own A or B. Empty where none could be read.",
    "correct": "The choice is the right one.",
    "rt_ms": "Milliseconds from the item's onset to the key press.",
    "onset_source": "The browser's clock that gave the onset.",
    "hidden_ms": "Milliseconds of the trial for which the tab was hidden.",
    "seen_before": "The item had been on screen before a reload.",
    "model": "The model's name in this study.",
    "condition": "greedy, or the name of other sampling settings.",
    "version": "A hash of the prompt's wording, the model, its engine and its sampling settings.",
    "source": "How the sample came: run, imported or simulated.",
    "parameters": "The model's size in billions of parameters, where known.",
    "effort": "The reasoning effort asked for, if any.",
    "run": "Which repeat this is, of one model, condition and item.",
    "prompt_tokens": "Tokens in the prompt. Empty where unknown.",
    "thinking_tokens": "Tokens in the thinking trace, or in the whole reply of a model without "
    "one. Empty where unknown.",
    "count_source": "What counted the tokens: the engine's ids, the tokenizer or the provider.",
    "provider": "The provider that served the sample, if any.",
    "status": "answered, unparsed (no choice could be read), truncated (at the token limit), "
    "unfinished (the trace never closed), looped or error.",
    "trace": "The model's thinking trace.",
    "answer_text": "What the model wrote after its trace.",
    "excluded": "Empty where the row is kept, and otherwise the reason. People: too_fast, away, "
    "incomplete, attention, manual or pilot. Trials: their person's reason, anticipation, lapse, "
    "interrupted, practice, attention_trial, or an imported file's own reason. Samples: the "
    "status, or no_length; such a sample has no cost, but its choice still votes.",
    "simulated": "The study is simulated: no real person took part.",
}

ITEM_TEXT = ["context", "option_a", "option_b"]
SAMPLE_KEY = ["model", "condition", "version", "item_id", "run", "swapped"]

COLUMNS = {
    "items": ["item_id", "block", "item_version", *ITEM_TEXT, "answer", "word_count", "simulated"],
    "participants": [
        *("participant_id", "kind", "progress", "block", "planned", "trials", "duration_s"),
        *("flags", "excluded", "simulated"),
    ],
    "trials": [
        *("participant_id", "item_id", "block", "position", "phase", "choice", "correct", "rt_ms"),
        *("excluded", "swapped", "item_version", "old_version", "onset_source", "hidden_ms"),
        *("seen_before", "flags", "simulated"),
    ],
    "samples": [
        *SAMPLE_KEY,
        *("prompt_tokens", "thinking_tokens", "choice", "status", "excluded", "count_source"),
        *("provider", "parameters", "effort", "source", "simulated"),
    ],
    "traces": [*SAMPLE_KEY, "trace", "answer_text", "simulated"],
}

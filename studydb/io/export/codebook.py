"""What each column of an export means."""

from studydb.design.formats import LETTERS
from studydb.frames import FORWARD
from studydb.io.columns import COLUMNS

MEANINGS = {
    "item_id": "The item's id.",
    "block": "The block, from 1. 0 is practice.",
    "item_version": "The version of the item's words, from 1. Correcting an item makes a new one.",
    "context": "The lines above the options, one a line.",
    **{
        f"option_{letter.lower()}": f"The words of option {letter}. Empty where there is none."
        for letter in LETTERS
    },
    "answer": "The correct option's letter, or the typed answer. Where several are right, | stands "
    "between them. Empty where unknown.",
    "word_count": "Words in the context and the options. Empty where unknown.",
    "participant_id": "A participant's label in this study. It is not their id on any platform. "
    "Empty where the kind is anonymous or means.",
    "kind": "How the participant came: prolific, link, pilot, imported or simulated. Of trials "
    "also anonymous (imported with no participant ids) and means (the row is an item's mean).",
    "progress": "How far the participant got, such as started or completed.",
    "planned": "Main trials in the participant's block. Unknown for imported participants.",
    "trials": "Main trials that the participant answered.",
    "duration_s": "Seconds from the participant's start to their finish.",
    "flags": "The participant's signs of automation, such as pasted, joined by semicolons. "
    "They exclude nobody.",
    "position": "The trial's place in the participant's session, from 0.",
    "phase": "practice, main or attention. Only main trials are analysed.",
    "old_version": "The item was corrected after this trial.",
    "rotation": "The option that came first, counting A as 0. The others followed in a ring. First "
    "is on the left or at the top for a participant, and listed first for a model.",
    "swapped": "Option A did not come first. Of two options, B did.",
    "choice": "The item's own letter for the option chosen, or the typed answer. Empty where "
    "unknown, or where none could be read.",
    "correct": "The choice is the correct one. Empty where unknown.",
    "rt_ms": "Milliseconds from the item's onset to the key press, or to Enter after typing.",
    "first_key_ms": "Milliseconds from the item's onset to the first key of a typed answer.",
    "onset_source": "The browser's clock that gave the onset.",
    "hidden_ms": "Milliseconds of the trial for which the tab was hidden, or another "
    "window was in use.",
    "seen_before": "The item may have been on screen in another visit.",
    "model": "The model's name in this study.",
    "condition": "greedy, or the name of other sampling settings.",
    "version": "A hash of the prompt's wording, the model, its engine and its sampling settings.",
    "source": "How the sample came: run, imported or simulated.",
    "parameters": "The model's size in billions of parameters, where known.",
    "effort": "The reasoning effort asked for, if any.",
    "temperature": "The sampling temperature, where known.",
    "instructions": "The file of instructions that the model read in place of the participants'. "
    "Empty where it read theirs.",
    "thinking": "False where the model's thinking was switched off.",
    "thinking_budget": "The most tokens that the trace could take before it was closed, if any.",
    "main": "This is the model's main condition, which the headline results use.",
    "cost": "What the reply cost, in US dollars. Empty where unknown.",
    "address": "The provider's host that answered, or unlisted for any other server.",
    "forward_surprisal": "The model's surprisal at the item's text, in bits.",
    "forward_option_entropy": "Its uncertainty over the options with thinking off, in bits.",
    "forward_answer_surprisal": "Its surprisal at the right answer with thinking off, in bits.",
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
    "excluded": "Empty where the row is kept, and otherwise the reason. Participants: too_fast, "
    "away, incomplete, attention, manual or pilot. Trials: their participant's reason, "
    "anticipation, lapse, interrupted, practice, attention_trial, timeout, or an imported "
    "file's own reason. "
    " Samples: the status, or no_length; such a sample's tokens are not analysed, but its "
    "choice still votes.",
    "simulated": "The study is simulated: no real person took part.",
}


def meaning(table: str, column: str) -> str:
    if column in COLUMNS[table]:
        return MEANINGS[column]
    if table == "samples" and column.startswith(FORWARD):
        return MEANINGS.get(column, "A measure from one forward pass of the model, in bits.")
    return "An attribute: a column of the study's own files, or the answer to a closing question."

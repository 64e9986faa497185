"""Reads the replies in an export from before release 0.3.0 again, as `migrate` does in a study.

Those releases misread some choices, and mangled some typed answers, such as 2½ written in LaTeX.
"""

import pandas as pd

from studydb.io.imports.sample_files import SampleFiles
from studydb.models.old_answers import settled_answer
from studydb.models.status import FINISHED, SampleStatus
from studydb.phrases import counted


def read_again(samples: pd.DataFrame, files: SampleFiles) -> pd.DataFrame:
    """Give the samples with their choices as they are read today, where the reply is at hand."""
    old = samples[
        samples["old_source"].isin(("run", "imported")) & samples["status"].isin(FINISHED)
    ]
    if old.empty:
        return samples
    has_text = old["item_id"].map(lambda item_id: files.catalogue.by_id[item_id].has_text)
    known = old[(old["answer_text"] != "") & has_text]
    choices = pd.Series([_choice(row, files) for _, row in known.iterrows()], known.index, object)
    changed = choices[choices != known["choice"]]
    files.summary.note(
        f"This export is from before thinkcost 0.3.0. Of {counted(len(old), 'answer')}, "
        f"{len(known):,} had a reply in the table of traces to be read again, and {len(changed):,} "
        "changed. To correct the others, or the counts of a model that hides its thinking, migrate "
        "the study and export it again."
    )
    statuses = changed.eq("").map({True: SampleStatus.UNPARSED, False: SampleStatus.ANSWERED})
    samples.update(pd.DataFrame({"choice": changed, "status": statuses.map(str)}, dtype=object))
    return samples


def _choice(sample: pd.Series, files: SampleFiles) -> str:
    item, reply = files.catalogue.by_id[sample["item_id"]], sample["answer_text"]
    read = files.choice_in(reply, item.item_id, sample["rotation"])
    if sample["old_source"] == "run":
        return read
    # The file that the sample first came from may have stated the answer, and a letter stands.
    if item.options and sample["choice"]:
        return str(sample["choice"])
    return settled_answer(sample["choice"], read, reply, item.answer)

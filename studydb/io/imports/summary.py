"""What an import did."""

from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from studydb.io.reading.table import Table
from studydb.phrases import counted


class Skipped(NamedTuple):
    rows: int
    first: str  # its file and row


@dataclass(repr=False)
class ImportSummary:
    """What an import did. As a string, it is a few lines for the user.

    Attributes
    ----------
    read, added
        The trials, samples or items that the files gave, and how many of them were new.
    skipped
        The rows that were passed over, by the reason.
    notes
        How the files were understood.
    contents
        What was read, in a sentence to check it by.
    exclusions
        What the study's rules now leave out of the analysis, and the settings that decide it.
    """

    read: int = 0
    added: int = 0
    skipped: dict[str, Skipped] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    contents: str = ""
    exclusions: list[str] = field(default_factory=list)

    def skip(self, table: Table, rows: pd.Series, why: str) -> Table:
        """Give the table without these rows, and count them."""
        if not rows.any():
            return table
        self.count_skipped(why, int(rows.sum()), table.place(rows.idxmax()))
        return table.only(~rows)

    def count_skipped(self, why: str, rows: int, first: str) -> None:
        before = self.skipped.get(why, Skipped(0, first))
        self.skipped[why] = before._replace(rows=before.rows + rows)

    def note(self, line: str) -> None:
        if line not in self.notes:
            self.notes.append(line)

    def __repr__(self) -> str:
        skips = [
            f"Skipped {counted(rows, 'row')} {why} (first: {first})."
            for why, (rows, first) in self.skipped.items()
        ]
        lines = [*self.notes, *skips]
        if self.read:
            known = self.read - self.added
            lines += [self.contents, f"Added {self.added:,}; {known:,} were in the study already."]
        return "\n".join(lines + self.exclusions)

"""The lists to paste into Prolific, as files in the study's payments/ folder."""

import re
from collections import Counter, defaultdict
from pathlib import Path

from studydb.decoding import read_text
from studydb.errors import StudyError
from studydb.participants.submissions import person_hash
from studydb.payments import bonuses, pay
from studydb.payments.rule import Route
from studydb.study import Study

_LINE = re.compile(r'"?([0-9a-fA-F]{24})"?\s*[,;\t]\s*"?([0-9]{1,4}(?:\.[0-9]{1,2})?)"?')


def folder(study: Study) -> Path:
    return study.folder / "payments"


def approval_lists(study: Study) -> dict[str, str]:
    """Give the text for the bulk approval box of each Prolific study that has any, by its id."""
    texts: dict[str, str] = defaultdict(str)
    for account in pay.accounts(study, Route.APPROVE):
        if account.prolific_pid:
            texts[account.study_id] += f"{account.prolific_pid}\n"
    return dict(texts)


def approval_filename(study_id: str) -> str:
    return f"approve-{study_id}.txt"


def write_files(study: Study) -> None:
    """Write the approval lists, and the bonus lists that are out and current."""
    remove_outdated_files(study)
    folder(study).mkdir(mode=0o700, exist_ok=True)
    texts = {approval_filename(key): text for key, text in approval_lists(study).items()}
    texts |= {str(one.filename): one.text for one in bonuses.bonus_lists(study) if one.is_current}
    for name, text in texts.items():
        if not (folder(study) / name).exists():
            (folder(study) / name).write_text(text, encoding="utf-8")


def remove_outdated_files(study: Study) -> None:
    """Delete each list that must no longer be pasted into Prolific. Its record stays."""
    if not folder(study).is_dir():
        return
    approvals = {approval_filename(key): text for key, text in approval_lists(study).items()}
    for path in folder(study).glob(approval_filename("*")):
        if read_text(path).split() != approvals.get(path.name, "").split():
            path.unlink(missing_ok=True)
    for one in bonuses.bonus_lists(study):
        if one.filename and not one.is_current:
            (folder(study) / one.filename).unlink(missing_ok=True)


def record_paid(study: Study, which: str, *, again: bool = False) -> str:
    """Record a bonus list as paid, given its file or its receipt. Says what was done."""
    path = Path(which)
    if path.is_file():
        said = bonuses.record_amounts(study, _amounts(study, path), path.name, again=again)
    elif again:
        raise StudyError(f"There is no file {which}. Give a file with the lines that you paid.")
    else:  # a file that was removed is still known by its name
        named = {one.filename: one.receipt for one in bonuses.bonus_lists(study)}
        if path.suffix and path.name not in named:
            raise StudyError(f"There is no file {which}, and no bonus list had that name.")
        said = bonuses.record_paid(study, named.get(path.name, which))
    remove_outdated_files(study)
    return said


def cancel(study: Study, receipt: str) -> str:
    """Cancel a bonus list and remove its file. Says what was done."""
    said = bonuses.cancel(study, receipt)
    remove_outdated_files(study)
    return said


def _amounts(study: Study, path: Path) -> Counter[str]:
    """Read cents by person hash. Prolific pays each line, so two for one participant add up."""
    amounts: Counter[str] = Counter()
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if found := _LINE.fullmatch(line.strip()):
            amounts[person_hash(study, found[1])] += round(float(found[2]) * 100)
        elif line.strip():
            raise StudyError(f"Line {number} of the bonus list is not like PROLIFIC_ID,1.50.")
    return +amounts

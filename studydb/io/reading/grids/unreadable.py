"""Recognises the formats that researchers have and we don't read, and says how to convert them."""

from pathlib import Path

from studydb.errors import StudyError

_SAVE = "Open it there and save it as CSV."
_BY_SUFFIX = {
    ".rds": "an R file (.rds). In R, save it as CSV: write.csv(readRDS(FILE), 'data.csv').",
    ".rdata .rda": "an R workspace. In R, load() it and save the table with write.csv().",
    ".sav .zsav .por": f"an SPSS file (.sav). {_SAVE}",
    ".dta": f"a Stata file. {_SAVE}",
    ".sas7bdat .xpt": f"a SAS file. {_SAVE}",
    ".mat": "a MATLAB file. In MATLAB, save the table as CSV with writetable().",
    ".jasp .omv": f"a JASP or jamovi file. {_SAVE}",
    ".ods .numbers .xlsb": f"a spreadsheet, but not an .xlsx one. {_SAVE}",
    ".edat .edat2 .edat3 .emrg2 .emrg3": "an E-Prime file. Export it as text from E-DataAid.",
    ".psydat": "a PsychoPy archive. Use the .csv file that PsychoPy wrote beside it.",
    ".pkl .pickle .feather .arrow .h5 .npy .npz": "a file of Python's. Save it with to_csv().",
    ".zip .gz .tgz .bz2 .xz .7z": "a compressed archive. Unpack it first.",
    ".pdf .docx .doc .rtf": "a document, not a table. Copy the table into a CSV file.",
}
_BY_TEXT = {
    "*** Header Start ***": "an E-Prime log, which lists each trial's values one below another. "
    "Open its .edat file in E-DataAid, and export that as text.",
    "# Columns below this comment": "a PCIbex log, which names its columns only in comments. Read "
    "it with PCIbex's `read.pcibex` in R, save that table as CSV, and choose rows with --where.",
}


def refuse_by_name(path: Path) -> None:
    for suffixes, what in _BY_SUFFIX.items():
        if path.suffix.lower() in suffixes.split():
            raise StudyError(f"{path} is {what}")


def refuse_by_text(path: Path, start: str) -> None:
    for sign, what in _BY_TEXT.items():
        if any(line.startswith(sign) for line in start.splitlines()):
            raise StudyError(f"{path} is {what}")

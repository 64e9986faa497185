"""Brings trials, samples and item attributes from elsewhere into a study.

`*_files` read one file into a frame, and know nothing of what is stored. `trials` and `samples`
tell the new rows from the known ones, and `storing` stores them.
"""

from studydb.io.imports.attributes import import_attributes
from studydb.io.imports.options import ImportOptions, SampleOptions, TrialOptions
from studydb.io.imports.samples import import_samples
from studydb.io.imports.summary import ImportSummary
from studydb.io.imports.trials import import_trials

__all__ = [
    "ImportOptions",
    "ImportSummary",
    "SampleOptions",
    "TrialOptions",
    "import_attributes",
    "import_samples",
    "import_trials",
]

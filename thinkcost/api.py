"""A study for analysts: its data frames, running its models, and analysing it."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Literal

import pandas as pd

from studydb import frames
from studydb.models.traces import read_traces
from studydb.study import Study as StoredStudy
from thinkcost import analysis

if TYPE_CHECKING:
    from thinkcost.harness.summary import RunSummary

_SAMPLE_KEY = ["sample_id", "model", "condition", "item_id", "run", "rotation"]


class Study(StoredStudy):
    """A study, as `thinkcost.open` gives it.

    Each data frame is read afresh, under the exclusion rules that study.toml has now. Nothing is
    dropped from one: `excluded` holds a row's reason, or "" where the row is kept.
    """

    def __repr__(self) -> str:
        return f"<Study {self.settings.name!r} in {self.folder}>"

    @property
    def items(self) -> pd.DataFrame:
        """A row for each item in a block, with its text, correct answer and attributes."""
        return frames.load_items(self)

    @property
    def participants(self) -> pd.DataFrame:
        """A row for each participant. Previews and pilots are left out."""
        self.refresh()
        return frames.load_participants(self)

    @property
    def trials(self) -> pd.DataFrame:
        """A row for each main trial, with `rt_ms`, `choice` and `correct`."""
        self.refresh()
        return frames.load_trials(self)

    @property
    def samples(self) -> pd.DataFrame:
        """A row for each reply of a model, with `thinking_tokens`, `choice` and `status`."""
        self.refresh()
        return frames.load_samples(self)

    @property
    def traces(self) -> pd.DataFrame:
        """What each sample wrote: its `trace`, and the `answer_text` that follows."""
        samples = self.samples[_SAMPLE_KEY]
        with self.read() as db:
            written = list(read_traces(db, samples["sample_id"].tolist()))
        return samples.merge(pd.DataFrame(written, columns=["sample_id", "trace", "answer_text"]))

    def run(
        self,
        *models: str,
        conditions: str | Sequence[str] = (),
        max_cost: float | None = None,
        new_versions: bool = False,
        progress: Callable[[RunSummary], None] | None = None,
    ) -> RunSummary:
        """Ask models for their pending samples. Each reply is stored as it arrives.

        Parameters
        ----------
        *models : str
            Names from study.toml. With none, the whole panel runs.
        conditions : str or sequence of str, optional
            Only these conditions.
        max_cost : float, optional
            Stop at this many dollars, over all models and all attempts.
        new_versions : bool, default False
            Go on where a condition has samples from other settings. Those are kept apart.
        progress : callable, optional
            Called with the summary so far, a few times a second and from another thread.

        Returns
        -------
        RunSummary
            What each model did, what it cost in dollars, and what is still pending.

        Raises
        ------
        StudyError
            If a model can't do what a condition says, or stopped short. The others finish first.

        Examples
        --------
        >>> with thinkcost.open("my-study") as study:
        ...     summary = study.run("qwen3-32b", max_cost=5)
        >>> summary.pending
        0
        """
        from thinkcost.harness.run import run_models

        self.refresh()
        return run_models(
            self,
            models,
            conditions=_names(conditions),
            max_cost=max_cost,
            new_versions=new_versions,
            progress=progress,
        )

    def analyze(
        self,
        *,
        covariates: str | Sequence[str] | None = None,
        by: str | None = None,
        predictors: str | Sequence[str] | None = None,
        variant: str | None = None,
        versions: str | Sequence[str] = (),
        pool_versions: bool = False,
        old_trials: Literal["pool", "drop"] | None = None,
    ) -> analysis.Results:
        """Compare the models' thinking tokens with the participants' response times.

        Parameters
        ----------
        covariates : str or sequence of str, optional
            Item attributes to control for, beside length. By default, those of study.toml. Others
            make a variant, which is marked as one and has the table `changes`.
        by : str, optional
            An attribute of items, participants or trials, whose values are groups to compare.
        predictors : str or sequence of str, optional
            Measures or item attributes to set against thinking tokens. By default, those of
            study.toml, or else the built-in ones that the data give.
        variant : str, optional
            The name of one of study.toml's `[variants]`.
        versions : str or sequence of str, optional
            Where a condition has samples of several versions, the hashes of those to use.
        pool_versions : bool, default False
            Pool such versions instead.
        old_trials : {"pool", "drop"}, optional
            What to do with trials that saw an item before it was corrected.

        Returns
        -------
        Results
            Tables and figures. No file is written until you call its `write`.

        Examples
        --------
        >>> with thinkcost.open("my-study") as study:
        ...     results = study.analyze(covariates=["surprisal"], by="source")
        >>> sorted(set(results.tables["alignment"]["method"]))
        ['paper', 'robust']
        """
        self.refresh()
        return analysis.analyze(
            self,
            analysis.Selection(_names(versions), pool_versions, old_trials),
            variant=variant,
            covariates=None if covariates is None else _names(covariates),
            by=by,
            predictors=None if predictors is None else _names(predictors),
        )


def open(folder: str | os.PathLike[str] = ".") -> Study:
    """Open a study. Close it when you are done, or use `with`.

    Parameters
    ----------
    folder : str or path, default "."
        The folder that holds its study.toml.

    Returns
    -------
    Study

    Raises
    ------
    StudyError
        If the folder holds no study, or its settings are faulty.

    Examples
    --------
    >>> with thinkcost.open("my-study") as study:
    ...     kept = study.trials.query("excluded == ''")
    >>> kept["item_id"].nunique()
    40
    """
    return Study.open(os.path.expanduser(folder))  # noqa: PTH111


def compare(*studies: Study | str | os.PathLike[str]) -> analysis.Results:
    """Analyse several studies as one, with each as a group.

    Parameters
    ----------
    *studies : Study, str or path
        Two or more studies, or their folders. Models are matched by name.

    Returns
    -------
    Results
        Its tables `groups` and `across_groups` hold the alignment within and across the tasks.

    Examples
    --------
    >>> results = thinkcost.compare("my-study", "sums")
    >>> sorted(set(results.tables["groups"]["group"]))
    ['my-study', 'sums']
    """
    with ExitStack() as stack:
        opened = [
            one if isinstance(one, Study) else stack.enter_context(open(one)) for one in studies
        ]
        for study in opened:
            study.refresh()
        return analysis.compare(opened)


def _names(given: str | Sequence[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)

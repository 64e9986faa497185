"""What was really done: the facts behind the report's methods paragraph and provenance."""

import platform
from importlib.metadata import version
from typing import Any

from studydb.db.tables.base import now
from studydb.phrases import counted
from thinkcost.analysis.dataset import Arm
from thinkcost.analysis.evidence import Evidence
from thinkcost.analysis.phrasing import listed, span, whole
from thinkcost.analysis.report.view import View
from thinkcost.analysis.selection import SHORT_HASH

ORIGINS = {
    "prolific": "recruited through Prolific",
    "imported": "imported from files",
    "simulated": "made up by simulation",
}
COUNTED = {
    "ids": "from token ids",
    "tokenizer": "by tokenising the trace",
    "provider": "by the provider",
}
OLD_TRIALS = {"pool": "pooled, and scored by the present key", "drop": "dropped", None: ""}
LONGEST_SETTING = 80


def facts(results: Evidence) -> dict[str, Any]:
    data, frames = results.data, results.data.frames
    about = results.provenance
    source, erased, selection = about.source, about.erased, about.selection
    kept = data.people[data.people["excluded"] == ""]
    origins = data.people["kind"].value_counts().sort_index()
    sources = frames.samples["count_source"].value_counts().sort_index()
    old = int(
        (data.trials["old_version"] & data.trials["excluded"].isin(["", "old_version"])).sum()
    )
    unchecked = frames.samples[frames.samples["count_source"] == "provider"].groupby("model").size()
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "pandas"))
    return {
        "written": f"{now():%Y-%m-%d %H:%M} UTC",
        "software": f"thinkcost {version('thinkcost')}",
        "libraries": f"Python {platform.python_version()}, {libraries}",
        "source": source,
        "origins": listed(
            [f"{counted(n, 'person', 'people')} {ORIGINS[kind]}" for kind, n in origins.items()]
        ),
        "timed_here": "prolific" in origins,
        "never_answered": int((frames.participants["trials"] == 0).sum()),
        "minutes": kept["duration_s"].dropna() / 60,
        "counted": listed(
            [f"{COUNTED.get(how, how)} for {whole(n)}" for how, n in sources.items()]
        ),
        "sampled": listed([_sampling(results, arm) for arm in data.sampled], most=20),
        "both_orders": listed(
            [results.label(*arm.key) for arm in data.arms if arm.samples["swapped"].any()], most=20
        ),
        "by_words": listed([results.label(*a.key) for a in data.arms if not a.counts_prompts]),
        "old_trials": old
        and f"{counted(old, 'trial')} of an older version: {OLD_TRIALS[selection.old_trials]}",
        "pooled": frames.versions.duplicated(["model", "condition"]).any(),
        "by_provider": listed(
            [f"{counted(n, 'sample')} of {results.label(model)}" for model, n in unchecked.items()],
            20,
        ),
        "erased": erased,
        "frozen": about.frozen_hash and {"sha256": about.frozen_hash, "design": about},
        "versions": _versions(results),
        "deviations": about.deviations,
    }


def _sampling(results: Evidence, arm: Arm) -> str:
    """`m (hot) 25 times at temperature 2`, or `9 to 25 times` where runs are unfinished."""
    runs = arm.samples[arm.samples["status"] != "error"].groupby("item")["run"].nunique()
    heat = "" if arm.temperature is None else f" at temperature {arm.temperature:g}"
    return f"{results.label(*arm.key)} {span(runs.tolist() or [0])} times{heat}"


def _versions(results: Evidence) -> View:
    frames = results.data.frames
    providers = frames.samples.groupby(["model", "condition", "version"])["provider"].unique()
    rows = []
    for v in frames.versions.itertuples():
        served = sorted(
            name for name in providers[v.model, v.condition, v.version] if isinstance(name, str)
        )
        settings = v.spec | ({"served by": listed(served)} if served else {})
        # An engine's own options stay out: they may hold a token.
        brief = [
            f"{key} {value}"
            for key, value in settings.items()
            if isinstance(value, str | int | float) and 0 < len(str(value)) <= LONGEST_SETTING
        ]
        name = v.version[:SHORT_HASH] if v.version != v.source else ""
        rows.append(
            [
                results.label(v.model, v.condition),
                v.source,
                name,
                ", ".join(brief),
                whole(v.samples),
            ]
        )
    headers = ["Model", "Source", "Version", "Settings", "Samples"]
    return View("The versions of the samples that were used", headers, rows, text_columns=4)

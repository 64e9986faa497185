"""What the dashboard runs in the background for its overview."""

from thinkcost.cli import main, open_study

BINS = 36


@main.command(hidden=True)
def summarize_response_times() -> None:
    """Store the histogram of response times, their reliability, and who is unlike the others."""
    import numpy as np

    from studydb.frames import load_trials
    from studydb.operations import response_times
    from thinkcost.analysis.live import reliability

    study = open_study()
    summary = response_times.ResponseTimes(made_from=response_times.made_from(study))
    trials = load_trials(study)
    seconds = trials.loc[(trials["excluded"] == "") & (trials["rt_ms"] > 0), "rt_ms"] / 1000
    if not seconds.empty:
        edges = np.geomspace(seconds.min() / 1.2, seconds.max() * 1.2, BINS + 1)
        summary.median_s, summary.edges_s = float(seconds.median()), edges.tolist()
        summary.counts = np.histogram(seconds, edges)[0].tolist()
        summary.reliability = reliability(trials)
        summary.unlike = response_times.find_unlike(study)
    response_times.store(study, summary)

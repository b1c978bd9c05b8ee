"""`modelsel fit`."""

import json

from modelsel._frontends.cli import verdict
from modelsel._frontends.cli.assessment import Assessment, Settings, assess
from modelsel._frontends.cli.dataset import Dataset
from modelsel._frontends.cli.terminal import remark, say, say_table
from modelsel._running.progress import progress_line

_MOST_RANKED = 30
_BAR_LENGTH = 30


def run(data: Dataset, settings: Settings, as_json: bool) -> None:
    remark(data.task, *data.notes)
    with progress_line(True) as show:
        assessment = assess(data, settings, show)
    remark(*(f"Warning: {warning}" for warning in assessment.warnings))
    if as_json:
        print(json.dumps(verdict.as_json(assessment)))
    else:
        _print(assessment)


def _print(assessment: Assessment) -> None:
    data, estimator = assessment.data, assessment.estimator
    say(f"{data.task} Used {len(data.y):,} rows.", "")
    say(f"Test error on {len(assessment.test.y):,} rows kept aside, with 95% intervals")
    say_table([("", "model", "baseline (linear, one decay)"), *verdict.error_rows(assessment)])
    say(verdict.comparison(assessment), "", f"Status: {estimator.status_.value}", *estimator._notes, "")
    ranked = estimator.relevance_.sort_values(ascending=False, kind="stable")
    say("Inputs by relevance")
    say_table(
        (name, f"{share:6.1%}", "#" * round(_BAR_LENGTH * share))
        for name, share in ranked[:_MOST_RANKED].items()
    )
    if len(ranked) > _MOST_RANKED:
        say(f"  and {len(ranked) - _MOST_RANKED:,} more, which --json lists")
    kept = estimator.kept_
    if not kept.all():
        say("", f"Kept {kept.sum()} of {len(kept)} inputs: {', '.join(kept.index[kept])}")

"""Write report.html: the verdicts, then everything behind them."""

from dataclasses import asdict
from typing import Any

from wscrl.io.pages import embedded, render_page
from wscrl.io.store.layout import paper_scorecard
from wscrl.pipeline.jobs.reports import PageJob
from wscrl.pipeline.workspace import Workspace
from wscrl.report.answer import answers, sentences
from wscrl.report.claims import claims
from wscrl.report.collected import Collected, Result, origin_of
from wscrl.report.frames import METRIC_TITLES, preset_label
from wscrl.report.headlines import opening
from wscrl.report.outputs import FIGURES, other_figure11
from wscrl.report.scorecard import read_published, scorecard, tally

PER_SEED = {"validation_loss": "Validation loss"} | {
    name: METRIC_TITLES[name] for name in ("disentanglement", "intervention_accuracy", "shd")
}


def run(job: PageJob, workspace: Workspace) -> None:
    experiments = Collected.all_in(workspace.root, workspace.inputs_from("collect"))
    by_name = {each.name: each for each in experiments}
    figures = {
        name: (FIGURES[name].caption, embedded(record.read(f"{name}.png")))
        for record in workspace.inputs_from("draw")
        for name in [record.job["name"]]
    }
    card = scorecard(read_published(), experiments, paper_scorecard(workspace.root))
    judged = claims(experiments)
    other, picture = other_figure11(workspace.root)
    scaling = {other: embedded(picture.read_bytes())} if picture.exists() else {}
    if "figure11" in figures:
        scaling[job.preset] = figures["figure11"][1]
    page = render_page(
        "report.html",
        label=preset_label(experiments),
        preset=job.preset,
        claims=judged,
        **opening(workspace.root, judged, card.data, figures),
        scaling=scaling,
        scorecard=card,
        tally=tally(card.data),
        figures=figures,
        tables={each.job["name"]: each.content for each in workspace.inputs_from("tabulate")},
        seeds={name: [*map(_row, each.results)] for name, each in by_name.items() if each.results},
        jobs={name: each.record.job for name, each in by_name.items()},
        origins={name: origin_of(each) for name, each in by_name.items()},
    )
    workspace.write("report.html", page.encode())
    is_modified = "modified" in preset_label(experiments)
    answer = sentences(answers(judged, job.preset + ", modified" * is_modified))
    workspace.finish({"claims": [*map(asdict, judged)], "answer": answer})


def _row(run: Result) -> dict[str, Any]:
    row = {"Dataset": run.dataset, "Method": run.method}
    row["Seed"] = f"{run.seed}{' (median)' * run.selected}{' diverged' * run.diverged}"
    row["Seed"] += " not converged" * run.unconverged + " collapsed" * run.collapsed
    for metric, title in PER_SEED.items():
        value = run.metrics.get(metric)
        row[title] = "–" if value is None else format(value, ".0f" if metric == "shd" else ".3f")
    return row

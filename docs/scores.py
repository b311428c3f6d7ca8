"""Write the snapshot's scores into the manual: `make docs`.

A page marks a place with `<!-- scores: NAME -->` and `<!-- end -->`, each on a line of its own.
"""

import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd
from tabulate import tabulate

from wscrl.config.methods import AUTO
from wscrl.config.real import source_of
from wscrl.config.tasks import REAL_TASKS, SEALED
from wscrl.config.trust import BROKEN
from wscrl.report.answer import answers, sentences
from wscrl.report.claims import Claim, read_claims
from wscrl.report.frames import CONTROL, method_title
from wscrl.report.scorecard import STAND_INS, tally
from wscrl.report.trust import OUTCOMES

REPOSITORY = Path(__file__).parents[1]
SNAPSHOT = REPOSITORY / "results/snapshot"
PAGES = (REPOSITORY / "README.md", REPOSITORY / "docs/results.md")
PLACE = re.compile(r"(<!-- scores: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
D, ACCURACY, SHD = "disentanglement", "intervention_accuracy", "shd"
IDENT = [f"causal3dident-{g}" for g in ("trivial", "edge", "chain", "fork", "collider", "full")]
OF_THE_PAPER = ["toy", *IDENT, "causalcircuit"]
DEGREES = {
    "imperfect": "The share of the parents' effect that an intervention leaves",
    "unintervened": "Variables never intervened on",
    "multiple": "The chance of a second target",
    "unshared": "The deviation of the noise's fresh part",
    "noisy": "The deviation of observation noise",
    "confounded": "A hidden cause's share of two noises' variance",
    "circular": "Variables on a circle",
    "discrete": "Variables with three levels",
    "vector": "Variables with two dimensions, each given two latents",
    "noninvertible": "How far the parents turn two noises into each other, in radians",
    "latents": "Latents for the four variables",
}


def read(name: str, preset: str = "laptop") -> pd.DataFrame:
    return pd.read_csv(SNAPSHOT / ("paper" if preset == "paper" else "") / f"{name}.csv")


def table(rows: Iterable[dict[str, object]]) -> str:
    lines = tabulate([*rows], "keys", "github", disable_numparse=True, missingval="–")
    return re.sub("-{3,}", "---", re.sub(" +", " ", lines))


def spread(values: Iterable[float], digits: int = 2) -> str:
    low, high = (f"{pick(values):.{digits}f}" for pick in (min, max))
    return low if low == high else f"{low}–{high}"


def medians(preset: str = "laptop") -> pd.Series:
    runs = read("metrics", preset).query("selected")
    runs = runs.replace({"dataset": STAND_INS})
    return runs.set_index(["method", "metric", "dataset"])["value"].sort_index()


def beside_paper(method: str, metric: str, datasets: list[str], preset: str = "laptop") -> str:
    """The median seeds' range, and the published one."""
    digits = 0 if metric == SHD else 2
    rows = read("scorecard", preset).query(
        "source == 'table2' and method == @method and metric == @metric and dataset in @datasets"
    )
    return f"{spread(rows['ours'], digits)} ({spread(rows['published'], digits)})"


def ilcm_row(title: str, datasets: list[str], preset: str) -> dict[str, object]:
    return {
        "Dataset": title,
        "Preset": f"`{preset}`",
        "Disentanglement": beside_paper("ilcm-e", D, datasets, preset),
        "Its floor": spread(medians(preset)["raw", D][datasets]),
        "Intervention accuracy": beside_paper("ilcm-e", ACCURACY, datasets, preset),
        "Wrong edges": beside_paper("ilcm-e", SHD, datasets, preset),
    }


def headline() -> str:
    return table(
        [
            ilcm_row("Toy", ["toy"], "paper"),
            ilcm_row("Toy", ["toy"], "laptop"),
            ilcm_row("Causal3DIdent, six datasets", IDENT, "laptop"),
            ilcm_row("CausalCircuit, on our reducer's codes", ["causalcircuit"], "paper"),
            ilcm_row("CausalCircuit", ["causalcircuit"], "laptop"),
        ]
    )


def _claims() -> tuple[list[Claim], list[Claim]]:
    return read_claims(SNAPSHOT / "verdicts.csv"), read_claims(SNAPSHOT / "paper/verdicts.csv")


def answer() -> str:
    laptop, paper = _claims()
    return "\n".join(f"- {sentence}" for sentence in sentences(answers(laptop, "laptop", paper)))


def verdicts() -> str:
    def cell(claim: Claim) -> str:
        return f"**{claim.verdict}**" + f" ({claim.covers})" * bool(claim.covers)

    return table(
        {"From": ours.source, "Claim": ours.text, "`laptop`": cell(ours), "`paper`": cell(theirs)}
        for ours, theirs in zip(*_claims(), strict=True)
    )


def scorecard() -> str:
    return tally(read("scorecard"))


def _per_dataset(row: Callable[[str, str], dict[str, object]]) -> str:
    cases = [("toy", "paper"), ("causalcircuit", "paper")]
    cases += [(dataset, "laptop") for dataset in OF_THE_PAPER]
    return table(row(dataset, preset) for dataset, preset in cases)


def ilcm() -> str:
    def row(dataset: str, preset: str) -> dict[str, object]:
        runs = read("metrics", preset).replace({"dataset": STAND_INS})
        runs = runs.query("dataset == @dataset and method == 'ilcm-e'")
        noisy = medians(preset).get(("ilcm-e", f"noisy_{ACCURACY}", dataset))
        return ilcm_row(f"`{dataset}`", [dataset], preset) | {
            "D of all seeds": spread(runs.query("metric == @D")["value"]),
            "Accuracy with pixel noise": noisy and f"{noisy:.2f}",
        }

    return _per_dataset(row)


def baselines() -> str:
    def row(dataset: str, preset: str) -> dict[str, object]:
        return {
            "Dataset": f"`{dataset}`",
            "Preset": f"`{preset}`",
            "True noise": f"{medians(preset)['true-noise', D, dataset]:.2f}",
            "dVAE": beside_paper(
                "dvae-e" if dataset == "causalcircuit" else "dvae", D, [dataset], preset
            ),
            "β-VAE": beside_paper("beta-vae", D, [dataset], preset),
            "Slot attention": None
            if dataset == "toy" or preset == "paper"
            else beside_paper("slot-attention", D, [dataset], preset),
        }

    return _per_dataset(row)


def _scaling(preset: str) -> str:
    summary = read("tables/table_scaling", preset).set_index(["variables", "method", "metric"])
    means = summary["mean"]
    columns = {
        "D of ILCM": ("ilcm-e", D),
        "D of dVAE": ("dvae-e", D),
        "Its floor": ("raw", D),
        **{f"SHD of {method_title(name)}": (name, SHD) for name in ("ilcm-e", "ilcm-h", "dvae-e")},
        "ILCM-E, as released": ("ilcm-e", "released_shd"),
        "Control": (CONTROL, SHD),
        "Control, as released": (CONTROL, "released_shd"),
    }
    return table(
        {
            "Variables": n,
            "Runs": summary["runs"][n, "ilcm-e", D],
            "True edges": f"{means[n, 'dvae', SHD]:.1f}",  # Its graph is empty.
            **{
                title: f"{means[n, *key]:.{2 if key[1] == D else 1}f}"
                for title, key in columns.items()
                if (n, *key) in means
            },
        }
        for n in means.index.unique("variables")
    )


def scaling() -> str:
    return _scaling("laptop")


def paper_scaling() -> str:
    return _scaling("paper")


def limits() -> str:
    scores = medians()["ilcm-e"].unstack("metric").filter(like="limits-", axis=0)
    cases = scores.index.str.extract(r"limits-(?P<assumption>[a-z]+)-?(?P<degree>.*)")
    return table(
        {
            "Key of `limits.degrees`": f"`{name}`" if name in DEGREES else "Nothing broken",
            "The degree is": DEGREES.get(name),
            "Degrees": ", ".join(rows["degree"]) or None,
            "D": ", ".join(f"{value:.2f}" for value in rows[D]),
            "SHD": ", ".join(f"{value:.0f}" for value in rows[SHD]),
        }
        for name in ("intact", *DEGREES)
        if len(rows := scores.reset_index().join(cases).query(f"assumption == '{name}'"))
    )


def _by_case(name: str, score: str, methods: tuple[str, ...], floors: tuple[str, ...]) -> str:
    """Means over a case's systems: the score, and in brackets the SHD."""
    rows = []
    for case, runs in read(f"tables/{name}").groupby("case", sort=False):
        means = runs.groupby("method")[[score, SHD]].mean()
        row: dict[str, object] = {"Data": case, "True edges": f"{runs['edges'].mean():.0f}"}
        row |= {f"`{m}`": f"{means[score][m]:.2f} ({means[SHD][m]:.1f})" for m in methods}
        rows.append(row | {f"`{floor}`": f"{means[score][floor]:.2f}" for floor in floors})
    return table(rows)


def frontier() -> str:
    return _by_case("table_frontier", D, ("ilcm-plus", "pair-lines"), ("raw",))


def _default_in(name: str) -> str:
    """The default fit of environments, which an older table lists as the method that it chose."""
    return AUTO if AUTO in read(f"tables/{name}")["method"].array else "invariant-noise"


def environments() -> str:
    methods = (_default_in("table_environments"), "score-differences", "contrastive")
    return _by_case("table_environments", "mcc", methods, ("raw", "supervised"))


def sequences() -> str:
    rows = []
    for case, runs in read("tables/table_sequences").groupby("case", sort=False):
        means = runs.groupby("method")[["mcc", "r2", SHD]].mean()
        fits = runs[runs["method"] == AUTO]
        floors = means["mcc"][["raw", "pca", "fastica", "var-ica"]]
        peers = [f"`{m}` {means['mcc'][m]:.2f}" for m in ("biscuit", "tdrl") if m in means.index]
        rows.append(
            {
                "Data": case,
                "MCC": f"{means['mcc'][AUTO]:.3f}",
                "R²": f"{means['r2'][AUTO]:.3f}",
                "Best floor": f"{floors.max():.2f}",
                "Supervised line": f"{means['mcc']['supervised']:.2f}",
                "Peers, briefly trained": ", ".join(peers) or None,
                "Right count": f"{(fits['latents'] == fits['variables']).sum()} of {len(fits)}",
                "Wrong edges": f"{means[SHD][AUTO]:.1f} ({means[SHD]['empty']:.1f})",
                "Right lags": f"{fits['right_lags'].sum():.0f} of {fits['edges'].sum()}",
                "Warned": f"{fits['warnings'].notna().sum()} of {len(fits)}",
            }
        )
    return table(rows)


def trust() -> str:
    systems = read("tables/table_trust")
    kinds = (
        systems["family"]
        .str.startswith("log-")
        .map({False: "pairs and environments", True: "logs"})
    )
    states = (
        systems["family"].isin(BROKEN).map({False: "can be solved", True: "break an assumption"})
    )
    return table(
        {"Systems": f"{len(part)} {kind} that {state}"}
        | {outcome: (part["outcome"] == outcome).sum() for outcome in OUTCOMES.values()}
        for (kind, state), part in systems.groupby([kinds, states], sort=False)
    )


def _real_fits() -> pd.DataFrame:
    """The default's fits to real measurements, each with its source."""
    fits = read("tables/table_real").query("method == @AUTO")
    return fits.assign(
        source=fits["task"].map(source_of),
        floor=fits[["pca", "fastica"]].max(axis=1),
        **{key: fits[key].astype(bool) for key in ("right", "warned", "below_floors")},
    )


def real() -> str:
    fits = _real_fits()
    titles = fits["task"].map(lambda task: REAL_TASKS[task].title)
    return table(
        {
            "Task": title + " (sealed)" * (runs["source"].iloc[0] in SEALED),
            "MCC": spread(runs["mcc"]),
            "Raw": spread(runs["raw"]),
            "PCA or FastICA": spread(runs["floor"]),
            "Ceiling": spread(runs["supervised"]),
            "Variables": f"{spread(runs['latents'], 0)} of {runs['variables'].iloc[0]}",
            "Wrong edges": f"{spread(runs[SHD], 0)} ({runs['edges'].iloc[0]})",
            "Right": f"{runs['right'].sum()} of {len(runs)}",
            "Warned": f"{runs['warned'].sum()} of {len(runs)}",
        }
        for title, runs in fits.groupby(titles, sort=False)
    )


def real_counts() -> str:
    fits = _real_fits()
    return table(
        {
            "Real tasks": f"{len(part)} on {'sealed sources' if is_sealed else 'tuning sources'}",
            "Right": (part["right"] & ~part["warned"]).sum(),
            "Right but warned": (part["right"] & part["warned"]).sum(),
            "Wrong and warned": (~part["right"] & part["warned"]).sum(),
            "Wrong in silence": (~part["right"] & ~part["warned"]).sum(),
            "Below PCA or FastICA": part["below_floors"].sum(),
        }
        for is_sealed, part in fits.groupby(fits["source"].isin(SEALED))
    )


def real_graphs() -> str:
    rows = read("tables/table_real").set_index(["task", "method"]).sort_index()
    lines = []
    for task, title in (("tunnel-graph", "the tunnel's"), ("sachs", "Sachs's")):
        errors = rows.loc[task, SHD].drop("empty")
        lines.append(
            f"- Of {title} {rows.loc[task, 'edges'].iloc[0]} edges, the best finder, "
            f"`{errors.idxmin()}`, gets {errors.min():.0f} wrong, and sorting by variance "
            f"{errors['var-sortnregress']:.0f}."
        )
    return "\n".join(lines)


def sortability() -> str:
    claims = read("verdicts", "paper").query("source == 'Reisach et al.'")
    return "\n".join(f"- **{c.text}: {c.verdict}.** {c.evidence}" for c in claims.itertuples())


def provenance() -> str:
    groups: dict[tuple[str, ...], list[str]] = {}
    for preset, folder in (("laptop", SNAPSHOT), ("paper", SNAPSHOT / "paper")):
        origins = json.loads((folder / "provenance.json").read_bytes())["experiments"]
        for name, origin in origins.items():
            commits = ", ".join(commit[:7] + commit[40:] for commit in origin["commits"])
            hardware = ", ".join(each.removeprefix("cpu: ") for each in origin["hardware"])
            groups.setdefault((f"`{preset}`", commits, hardware), []).append(name)
    return table(
        dict(zip(("Preset", "Commit", "Processor", "Parts"), (*key, ", ".join(names)), strict=True))
        for key, names in groups.items()
    )


BLOCKS = {
    block.__name__: block
    for block in (
        *(answer, headline, verdicts, scorecard, ilcm, baselines, scaling, paper_scaling),
        *(limits, frontier, environments, sequences, trust, real, real_counts, real_graphs),
        *(sortability, provenance),
    )
}


def filled(page: str) -> str:
    return PLACE.sub(lambda place: f"{place[1]}{BLOCKS[place[2]]()}\n{place[3]}", page)


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(filled(path.read_text(encoding="utf-8")), encoding="utf-8")

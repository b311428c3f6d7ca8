"""A model's page of diagnostics."""

from io import BytesIO

import numpy as np
import torch
from matplotlib.figure import Figure

from wscrl.arrays import Floats
from wscrl.estimator.fitted import Fitted
from wscrl.io.pages import render_page

STRONGEST = 5
MOST_NAMED, MOST_TRAVERSED = 40, 12
STEPS = (-2.0, -1.0, 0.0, 1.0, 2.0)


def page(fitted: Fitted, drawing: bytes) -> str:
    names = fitted.names or [f"column {i + 1}" for i in range(fitted.drives.shape[1])]
    shares, seen = fitted.diagnostics.target_shares, fitted.identification
    variables = [
        {
            "name": name,
            "seen": seen[name],
            "is_doubted": fitted.is_doubted(i),
            "crosstalk": next(iter(fitted.diagnostics.crosstalk[i:]), None),
            "share": shares and shares[i + 1],
            "test": next(iter(fitted.diagnostics.variables[i:]), None),
            "drives": [] if fitted.features.is_image else _strongest(fitted.drives[i], names),
        }
        for i, name in enumerate(fitted.variables)
    ]
    return render_page(
        "diagnostics.html",
        fitted=fitted,
        variables=variables,
        drawing=drawing,
        assumptions=fitted.assumptions,
        traversals=_traversals(fitted) if fitted.features.is_image else None,
        drives=_pixels(fitted) if fitted.features.is_image else _columns(fitted, names),
    )


def _strongest(effects: Floats, names: list[str]) -> list[str]:
    order = np.argsort(-effects)[:STRONGEST]
    return [f"{names[i]} ({effects[i]:.2f})" for i in order if effects[i] > effects.max() / 4]


def _pixels(fitted: Fitted) -> bytes:
    count = len(fitted.variables)
    columns = min(count, 5)
    figure = Figure(figsize=(1.6 * columns, 1.8 * -(-count // columns)), layout="constrained")
    for number, (name, effects) in enumerate(zip(fitted.variables, fitted.drives, strict=True), 1):
        axes = figure.add_subplot(-(-count // columns), columns, number)
        axes.set_title(name, parse_math=False)
        axes.imshow(effects.mean(axis=2), cmap="viridis", vmin=0)
        axes.set_axis_off()
    return _png(figure)


@torch.no_grad()
def _traversals(fitted: Fitted) -> bytes | None:
    """One row for each variable, which moves while the others stay at their means."""
    names, scm = fitted.variables[:MOST_TRAVERSED], fitted.scm
    figure = Figure(figsize=(1.2 * len(STEPS) + 1, 1.2 * len(names)), layout="constrained")
    for i, row in enumerate(figure.subplots(len(names), len(STEPS))):
        z = scm.mean.repeat(len(STEPS), 1)
        z[:, i] += torch.tensor(STEPS) * scm.spread[i]
        if (features := fitted.model.observe(z)) is None:
            return None
        for axes, image in zip(row, fitted.features.decode(features), strict=True):
            axes.imshow((image / 255).clip(0, 1), interpolation="none")
            axes.set(xticks=[], yticks=[])
        row[0].set_ylabel(names[i], rotation=0, ha="right", parse_math=False)
    return _png(figure)


def _columns(fitted: Fitted, names: list[str]) -> bytes:
    figure = Figure(figsize=(7.5, 1.8 + 0.25 * len(fitted.variables)), layout="constrained")
    axes = figure.subplots()
    cells = axes.imshow(fitted.drives, cmap="Blues", vmin=0, aspect="auto", interpolation="none")
    axes.set_yticks(range(len(fitted.variables)), fitted.variables, parse_math=False)
    if len(names) <= MOST_NAMED:
        short = [name if len(name) <= 20 else f"{name[:9]}…{name[-10:]}" for name in names]
        axes.set_xticks(range(len(names)), short, rotation=45, ha="right", parse_math=False)
    figure.colorbar(cells, label="Deviations")
    return _png(figure)


def _png(figure: Figure) -> bytes:
    figure.savefig(file := BytesIO(), format="png", dpi=110)
    return file.getvalue()

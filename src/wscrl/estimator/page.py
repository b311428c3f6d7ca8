"""A model's page of diagnostics."""

import math
from io import BytesIO

import numpy as np
import torch
from matplotlib.figure import Figure

from wscrl.arrays import Floats
from wscrl.estimator.checks import COARSE
from wscrl.estimator.fitted import Fitted
from wscrl.estimator.scales import SIGN_RULE
from wscrl.io.figures import BLUE, VERMILION
from wscrl.io.pages import render_page

STRONGEST = 5  # Features that are listed for each variable.
MOST_NAMED = 40  # Columns, whose names would overlap beyond that.
MOST_TRAVERSED = 12
MOST_ACTIONS = 6  # That are plotted over time,
MOST_TICKS = 8  # with the names of up to so many labels.
STEPS = (-2.0, -1.0, 0.0, 1.0, 2.0)  # Of a traversal, in deviations.


def page(fitted: Fitted, drawing: bytes) -> str:
    names = fitted.names or [f"column {i + 1}" for i in range(fitted.loadings.shape[1])]
    is_image = fitted.features.is_image
    return render_page(
        "diagnostics.html",
        fitted=fitted,
        drawing=drawing,
        sign_rule=SIGN_RULE,
        is_linear=fitted.solver in COARSE or fitted.kind == "series",
        strongest=None if is_image else [_strongest(row, names) for row in fitted.loadings],
        traversals=_traversals(fitted) if is_image else None,
        trace=_trace(fitted) if fitted.diagnostics.trace else None,
        loadings=_pixels(fitted) if is_image else _columns(fitted, names),
    )


def _strongest(effects: Floats, names: list[str]) -> list[str]:
    order = np.argsort(-effects)[:STRONGEST]
    return [f"{names[i]} ({effects[i]:.2f})" for i in order if effects[i] > effects.max() / 4]


def _pixels(fitted: Fitted) -> bytes:
    count = len(fitted.variables)
    columns = min(count, 5)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(1.6 * columns, 1.8 * rows), layout="constrained")
    for i, name in enumerate(fitted.variables):
        axes = figure.add_subplot(rows, columns, i + 1)
        axes.set_title(name, parse_math=False)
        axes.imshow(fitted.loadings[i].mean(axis=2), cmap="viridis", vmin=0)
        axes.set_axis_off()
    return _png(figure)


@torch.no_grad()
def _traversals(fitted: Fitted) -> bytes | None:
    """One row for each variable, which moves while the others stay at their means."""
    names, scm = fitted.variables[:MOST_TRAVERSED], fitted.scm
    figure = Figure(figsize=(1.2 * len(STEPS) + 1, 1.2 * len(names)), layout="constrained")
    for i, row in enumerate(figure.subplots(len(names), len(STEPS))):
        z = scm.mean.repeat(len(STEPS), 1)
        z[:, i] += torch.tensor(STEPS) * scm.spread[i] * np.sign(fitted.scales[i].slope)
        if (features := fitted.model.observe(z)) is None:
            return None
        for axes, image in zip(row, fitted.features.decode(features), strict=True):
            axes.imshow((image / 255).clip(0, 1), interpolation="none")
            axes.set(xticks=[], yticks=[])
        row[0].set_ylabel(names[i], rotation=0, ha="right", parse_math=False)
    return _png(figure)


def _trace(fitted: Fitted) -> bytes:
    """A panel for each variable, with its interventions marked, above one for each action."""
    trace = fitted.diagnostics.trace
    names, actions = fitted.variables[:MOST_TRAVERSED], trace["actions"][:MOST_ACTIONS]
    panels = len(names) + len(actions)
    figure = Figure(figsize=(8, 0.5 + 0.85 * panels), layout="constrained")
    grid = figure.subplots(panels, sharex=True)
    rows = np.array(trace["rows"])
    signed = np.array(trace["z"]) * np.sign([scale.slope for scale in fitted.scales])
    for axes, z, marks in zip(grid, signed.T[: len(names)], trace["marks"], strict=False):
        axes.plot(rows, z, color=BLUE, linewidth=0.9)
        axes.plot(rows[marks], z[marks], "o", color=VERMILION, markersize=3)
    for axes, action in zip(grid[len(names) :], actions, strict=True):
        axes.plot(rows, np.array(action["values"], float), ".", color=VERMILION, markersize=3)
        if (labels := action["labels"]) and len(labels) <= MOST_TICKS:
            axes.set_yticks(range(len(labels)), map(_short, labels), size=6, parse_math=False)
    for axes, name in zip(grid, [*names, *(each["name"] for each in actions)], strict=True):
        axes.set_ylabel(_short(name), rotation=0, ha="right", va="center", parse_math=False)
    grid[-1].set_xlabel("Row of the log")
    return _png(figure)


def _short(name: str) -> str:
    return name if len(name) <= 20 else f"{name[:9]}…{name[-10:]}"


def _columns(fitted: Fitted, names: list[str]) -> bytes:
    figure = Figure(figsize=(7.5, 1.8 + 0.25 * len(fitted.variables)), layout="constrained")
    axes = figure.subplots()
    cells = axes.imshow(fitted.loadings, "Blues", vmin=0, aspect="auto", interpolation="none")
    axes.set_yticks(range(len(fitted.variables)), fitted.variables, parse_math=False)
    if len(names) <= MOST_NAMED:
        short = [*map(_short, names)]
        axes.set_xticks(range(len(names)), short, rotation=45, ha="right", parse_math=False)
    figure.colorbar(cells, label="Deviations")
    return _png(figure)


def _png(figure: Figure) -> bytes:
    figure.savefig(file := BytesIO(), format="png", dpi=110)
    return file.getvalue()

"""benchmarks/photographs.py, on two lamps in place of photographs."""

from importlib import import_module
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from wscrl.data.datasets.planting import Recording


@pytest.fixture
def photographs(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return import_module("photographs")


def lamps() -> Recording:
    """Each lights one half of the image."""
    levels = np.array([*product(range(8), repeat=2)]).repeat(6, axis=0)
    light = 40 + 20 * levels.repeat(4, axis=1)[:, None, :, None]
    x = np.random.default_rng(0).normal(light, 3, (len(levels), 8, 8, 1)).astype(np.uint8)
    rows = np.arange(len(x))
    return Recording(x, ["left", "right"], levels.astype(float), levels, rows, rows % 3 == 0)


def test_the_present_components_are_right_on_two_lamps(photographs):
    recording = lamps()
    tasks = [*photographs.tasks_of("objects", recording, [100])]
    fits = pd.DataFrame(photographs.fits_of(photographs.FrontEnd(), recording, tasks))
    ceilings = pd.DataFrame({task.name: {"supervised": 1.0} for task in tasks})

    table = photographs.table_of(fits.assign(end="components"), ceilings)

    assert table.loc["components", "Right, of 4"] == 4


@pytest.mark.parametrize("is_paired", [True, False])
def test_no_front_end_learns_from_held_out_photographs(photographs, monkeypatch, is_paired):
    monkeypatch.setattr("front_ends.STEPS", 2)
    images = torch.rand(200, 1, 12, 12, generator=torch.Generator().manual_seed(0))
    altered = torch.cat([images[:150], 1 - images[150:]])
    rows = torch.arange(300) % 150
    if is_paired:
        seen = photographs.Seen(torch.stack([rows, rows.roll(1)]), None)
    else:
        seen = photographs.Seen(rows[None], rows % 3)

    for end in photographs.front_ends(None).values():
        first, second = (end.fitted(end.fixed(each), seen) for each in (images, altered))
        torch.testing.assert_close(first[:150], second[:150])

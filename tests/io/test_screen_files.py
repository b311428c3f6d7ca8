"""Reading screens: which values count as raw counts, and which cells and genes are kept."""

import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData, read_h5ad, settings
from scipy import sparse
from scipy.ndimage import gaussian_filter
from sklearn.datasets import load_digits

from wscrl.data.datasets.screen import simulate_screen
from wscrl.errors import InputError
from wscrl.estimator.reference import with_targets
from wscrl.io import array_files
from wscrl.io.environment_files import Grouping, environments_of, read_environments
from wscrl.io.in_memory import rows_of
from wscrl.io.screens import genes
from wscrl.io.selection import EVERYTHING, Selection

SCREEN = simulate_screen(100, genes=80, guides=1, inert=1, cells=60, controls=140)
COUNTS = SCREEN.counts.toarray()
CELLS = len(COUNTS)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def with_the_strings_of_pandas_3():
    """anndata writes them only when it is told to."""
    with settings.override(allow_write_nullable_strings=True):
        yield


def log_normalised(counts):
    totals = counts.sum(axis=1, keepdims=True)
    return np.log(1 + counts / totals * np.median(totals))


def from_file(cells, selection=EVERYTHING, reference=None):
    cells.write_h5ad("screen.h5ad")
    return read_environments([Path("screen.h5ad")], Grouping("guide", reference), selection)


def relabelled(changes):
    cells = SCREEN.as_anndata()
    for rows, label in changes:
        cells.obs.iloc[rows, 0] = label
    return cells


def test_every_form_of_counts_loses_its_depth_alike():
    cells = SCREEN.as_anndata()
    table = cells.to_df().astype(int).assign(guide=SCREEN.guides)
    table.to_csv("screen.csv")
    np.savez("screen.npz", x=COUNTS.astype(np.uint16), guide=SCREEN.guides)

    read = [read_environments([Path(n)], Grouping("guide"), EVERYTHING) for n in Path().iterdir()]
    for matrix in (COUNTS, sparse.csc_matrix(COUNTS.astype(int)), cells.X):
        read.append(from_file(AnnData(matrix, cells.obs, cells.var)))
    for x in (cells, cells[:, :], read_h5ad("screen.h5ad", backed="r"), table):
        read.append(environments_of(rows_of(x, "guide")))
    read.append(environments_of(rows_of(sparse.coo_array(COUNTS), SCREEN.guides)))

    for data in read:
        np.testing.assert_allclose(data.x, log_normalised(COUNTS), rtol=1e-5)
        assert [data.titles[e] for e in data.environment] == [*SCREEN.guides]
    assert (cells.X.toarray() == COUNTS).all()


def test_normalised_values_are_left_alone_and_the_flag_overrules():
    cells = SCREEN.as_anndata()
    assert (environments_of(rows_of(cells, "guide"), counts=False).x == COUNTS).all()
    few = COUNTS[:, :10] + 1
    assert (environments_of(rows_of(few, SCREEN.guides)).x == few).all()
    forced = environments_of(rows_of(few / 3, SCREEN.guides), counts=True)
    np.testing.assert_allclose(forced.x, log_normalised(few / 3), rtol=1e-5)

    cells.X = log_normalised(COUNTS)

    np.testing.assert_allclose(from_file(cells).x, log_normalised(COUNTS), rtol=1e-6)


def whole_numbers(kind, rng):
    gain = rng.lognormal(0, 0.5, (CELLS, 1))
    if kind == "sensors":
        return (gain * rng.uniform(200, 3000, 100) + rng.normal(0, 20, (CELLS, 100))).clip(0)
    if kind == "clipped sensors":
        return (gain * rng.uniform(5, 300, 100) + rng.normal(0, 50, (CELLS, 100))).clip(0)
    if kind == "ratings":
        return rng.binomial(4, gain / (1 + gain), (CELLS, 100))
    if kind == "event counters":
        return rng.poisson(rng.lognormal(0, 1, 100), (CELLS, 100))
    if kind == "digits":
        return load_digits().data[:CELLS]
    if kind == "spectra":
        peaks = np.exp(-(((np.arange(100) - rng.uniform(30, 70, (CELLS, 1))) / 15) ** 2))
        return rng.poisson(gain * (0.5 + 5 * peaks))
    scenes = np.exp(3 * gaussian_filter(rng.standard_normal((CELLS, 10, 10, 3)), (0, 1.5, 1.5, 0)))
    images = rng.poisson(2 * gain[..., None, None] * scenes).astype(np.uint8)
    return images if kind == "dim images" else images.reshape(CELLS, -1)


@pytest.mark.parametrize(
    "kind",
    [
        *("sensors", "clipped sensors", "ratings", "event counters"),
        *("digits", "spectra", "dim images", "flattened dim images"),
    ],
)
def test_other_whole_numbers_are_not_normalised(kind):
    x = whole_numbers(kind, np.random.default_rng(0)).round()

    data = environments_of(rows_of(x, SCREEN.guides))

    assert data.screen is None
    assert (data.x == x).all()


def test_controls_are_pooled_and_cells_that_cannot_be_fitted_are_left_out():
    changes = [(slice(0, 30), "NTC_1"), (slice(30, 60), "non-targeting_2"), (slice(60, 130), None)]
    cells = relabelled([*changes, (slice(130, 140), "rare"), (slice(140, 200), "WT1")])
    cells.X = COUNTS * (np.arange(CELLS) != 200)[:, None]
    cells.obs["donor"] = np.arange(CELLS) % 7
    kept = np.r_[:60, 140:200, 201:CELLS]

    data = from_file(cells, Selection(group="donor"))
    listed = {"rare": "r", "NTC_1": "", "WT1": "w", "B_1": "b"}
    data, targets = with_targets(data, None, listed, "x", "targets")

    np.testing.assert_allclose(data.x, log_normalised(COUNTS[kept]), rtol=1e-5)
    assert data.group.tolist() == (kept % 7).tolist()
    assert np.flatnonzero(data.environment == 0).tolist() == [*range(60)]
    assert (data.titles[0], targets.variables) == ("controls", ["w", "b"])
    notes = " ".join(data.screen.notes)
    for said in ("1 cell(s) without any count", "70 cell(s) without a label", "'rare'", "'NTC_1'"):
        assert said in notes


def test_a_pattern_pools_controls_of_other_names():
    cells = relabelled([(slice(0, 30), "safe_1"), (slice(30, 70), "safe_2")])

    data = with_targets(from_file(cells, reference="safe*"), "safe*", None, "x", None)[0]

    assert (data.titles[0], (data.environment == 0).sum()) == ("safe*", 70)
    assert "control" in data.titles


def test_the_variable_genes_are_read_and_all_genes_give_the_depth(monkeypatch):
    monkeypatch.setattr(genes, "MOST_GENES", 30)
    rng = np.random.default_rng(0)
    rates = np.tile(rng.lognormal(0, 0.7, 1000), (CELLS, 1))
    rates[:, 500:520] *= rng.lognormal(0, 1, (CELLS, 20))
    counts = rng.poisson(rates * rng.lognormal(0, 0.5, (CELLS, 1)))
    counts[:, 0] = 500 * (np.arange(CELLS) == 0)

    data = environments_of(rows_of(sparse.csr_array(counts), SCREEN.guides))

    assert {*range(500, 520)} < {*data.screen.read} - {0} == {*data.screen.read}
    np.testing.assert_allclose(data.x, log_normalised(counts)[:, data.screen.read], rtol=1e-5)
    assert "30 of the 1,000 genes" in data.screen.notes[-1]


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
def test_genes_can_be_chosen_and_ignored_and_may_share_a_name():
    cells = SCREEN.as_anndata()
    cells.var_names = ["MT-1", "MT-2", "TBCE", "TBCE", *cells.var_names[4:]]

    data = from_file(cells, Selection(columns=("TBCE*", "gene9"), ignore=("mt-*",)))

    assert data.names == ["TBCE", "TBCE-1", "gene9"]
    np.testing.assert_allclose(data.x, log_normalised(COUNTS[:, 2:])[:, [0, 1, 7]], rtol=1e-5)


def test_two_hundred_perturbations_are_read_and_too_many_refused():
    counts = sparse.csr_array(np.resize(COUNTS[:, :20] + 1, (50_050, 20)))
    labels = np.arange(50_050)

    assert len(environments_of(rows_of(counts, labels % 201)).titles) == 201
    with pytest.raises(InputError, match=r"1,001 environments .* the limit is 1,000"):
        environments_of(rows_of(counts, labels % 1001))


@pytest.mark.parametrize(
    ("fault", "flags", "message"),
    [
        (None, "", "needs --environment, with the name of a column. Its obs has guide, cell"),
        (None, "--environment giude", "did you mean 'guide'"),
        (None, "--environment cell", "needs controls and a perturbation with 50 cells each"),
        (None, "--environment guide --reference contrl", "did you mean 'control'"),
        (None, "--environment guide --reference control,inrt_1", "did you mean 'inert_1'"),
        (None, "--environment guide,dose", "cell 1 (counting from 1) names only a part"),
        (None, "--environment guide --group guide", "both the environments and the groups"),
        (None, "--environment guide --columns gene1", "1 genes to read"),
        (None, "screen.h5ad", "Give one .h5ad with all cells"),
        ("text", "--environment guide", "is not a readable AnnData file"),
        ("indices", "--environment guide", "is not a readable AnnData file"),
        ("no X", "--environment guide", "has no X"),
        ("nan", "--environment guide", "cell 1 (counting from 1) has a value that is not finite"),
        ("negative", "--environment guide --counts", "raw counts are never negative"),
        ("large", "--environment guide", "Keep fewer cells or genes"),
        ("no anndata", "--environment guide", "pip install 'anndata"),
    ],
)
def test_a_screen_that_cannot_be_fitted_is_refused(fault, flags, message, wscrl, monkeypatch):
    cells = SCREEN.as_anndata().copy()
    cells.obs["cell"] = cells.obs_names
    cells.obs["dose"] = np.where(SCREEN.guides == "control", np.nan, 1)
    cells.X.data[0] = {"nan": np.nan, "negative": -1}.get(fault, 1)
    cells.write_h5ad("screen.h5ad")
    with h5py.File("screen.h5ad", "r+") as file:
        if fault == "indices":
            file["X/indices"][0] = 10**6
        if fault in ("no X", "large"):
            del file["X"]
        if fault == "large":
            file.create_dataset("X", (10**6, array_files.MAX_GIGABYTES * 1000), "f4", chunks=True)
    if fault == "text":
        pd.DataFrame(COUNTS).to_csv("screen.h5ad")
    if fault == "no anndata":
        monkeypatch.setitem(sys.modules, "anndata.io", None)

    assert message in wscrl("fit", "screen.h5ad", *flags.split(), "--out", "model")[0]
    assert [*Path().iterdir()] == [Path("screen.h5ad")]

"""The readers of real sources, the planting and the floors, on made-up files."""

from io import BytesIO
from itertools import product
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
import recordings
from scipy.stats import chi2_contingency, spearmanr

from wscrl.config.real import COPIES, why_missing
from wscrl.config.tasks import Planting
from wscrl.data.datasets import real
from wscrl.data.datasets.planting import Recording, plant
from wscrl.data.datasets.recordings import READERS, checked_files
from wscrl.pipeline.stages.real_floors import floors


def read(source):
    return READERS[source](recordings.by_name(getattr(recordings, source)()))


def grid():
    """Three people at all settings, twice each. A row shows its settings and its person."""
    rows = np.array([*product(range(3), range(4), range(2), range(3), range(2))], float)
    settings = rows[:, :3]
    person = rows[:, 3].astype(int)
    return Recording(rows[:, :4], [*"abc"], settings, settings, person, person == 2, True)


def planted(kind, is_chain=False, recording=None, seed=0, draw=1):
    planting = Planting(source="made-up", data_kind=kind, is_chain=is_chain, draw=draw)
    splits, facts = plant(recording or grid(), planting, seed)
    return *(observed | true for observed, true in splits.values()), facts


def p_of_independence(a, b):
    return chi2_contingency(pd.crosstab(a, b)).pvalue


def test_the_rig_gives_window_means_of_settled_cycles_and_holds_out_the_end_of_each_run():
    rig = read("hydraulic")

    expected = np.tile(rig.settings, 5)[:, :17, None] + np.arange(4.5, 60, 10)
    np.testing.assert_allclose(rig.x, expected.reshape(24 * 6, 102), atol=0.05)
    assert rig.is_held_out.tolist() == [False, False, False, False, True, True] * 24
    assert np.array_equal(rig.group, np.arange(24).repeat(6))


def test_the_mice_lose_sparse_proteins_and_then_incomplete_rows():
    mice = read("mice")

    assert mice.x.shape == (47, 2)
    assert np.array_equal(mice.x[:, 0], mice.settings @ [4, 2, 1] + 0.5)
    assert np.array_equal(mice.is_held_out, mice.x[:, 1] == 2)


def test_a_faces_angles_come_from_its_name():
    faces = read("faces")

    assert faces.x.shape == (45, 36, 32, 3)
    assert np.array_equal(faces.x[:, 0, 0, 0], 128 + faces.settings @ [1, 1 / 5])
    assert [
        spearmanr(faces.levels[:, i], faces.settings[:, i])[0] for i in (0, 1)
    ] == pytest.approx([1, 1])


def test_the_objects_stand_upright_and_no_photograph_is_both_fitted_and_scored():
    objects = read("objects")

    assert np.array_equal(5 * objects.x[:, 0, [5, 37], 0], objects.settings)
    assert (objects.x[:, 1, [0, 32], 0] == [1, 4]).all()
    for angles in objects.settings.T:
        assert not {*angles[objects.is_held_out]} & {*angles[~objects.is_held_out]}


def test_the_vowels_follow_the_chart():
    vowels = read("vowels")

    assert vowels.x.shape == (12 * 8 - 1, 14)
    assert np.array_equal(vowels.x[:, 0], vowels.settings @ [0, 1, 4])
    assert np.bincount(vowels.levels[:, 0]).tolist() == [23, 24, 48]


def test_a_digits_spectra_peak_at_its_tone():
    digits = read("digits")

    peaks = digits.x.reshape(24, 4, 16).argmax(axis=2)
    assert (np.array([3, 7, 5])[digits.levels[:, 1]] == peaks.T).all()
    assert digits.levels[:8, 0].tolist() == [0] * 4 + [1] * 4
    assert digits.is_held_out.tolist() == [True, True, False, False] * 6


def test_the_tunnels_inputs_are_cut_into_quarters_and_its_last_blocks_held_out():
    names = [*real.INPUTS, *real.LEDS, *real.SENSORS]
    table = pd.DataFrame(np.random.default_rng(0).integers(10**6, size=(200, 20)), columns=names)
    with ZipFile(archive := BytesIO(), "w") as files:
        files.writestr("tunnel/uniform_reference.csv", table.to_csv())
        files.writestr("tunnel/uniform_red_mid.csv", table.to_csv())

    tunnel = real.tunnel_reference(archive.getvalue())

    assert np.array_equal(tunnel.x, table[real.SENSORS])
    assert np.array_equal(tunnel.levels, (table[real.INPUTS].rank() - 1) // 50)
    assert tunnel.is_held_out.tolist() == [False] * 134 + [True] * 66


@pytest.mark.parametrize("source", COPIES)
def test_every_source_is_planted_with_its_scored_rows_kept_apart(source):
    train, test, _ = planted("pairs", True, read(source))

    def seen(split, key):
        return {*split[key], *split[f"{key}_after"]}

    assert not seen(train, "row") & seen(test, "row")
    # The rig ran each setting only once.
    assert bool(seen(train, "group") & seen(test, "group")) == (source == "hydraulic")


@pytest.mark.parametrize("source", COPIES)
def test_the_real_files_have_every_setting_on_both_sides_of_the_split(source, third_party_data):
    if reason := why_missing(source, str(third_party_data)):
        pytest.skip(f"third-party test data are not part of the project. {reason}")

    recording = READERS[source](checked_files(COPIES[source], str(third_party_data)))

    settings = np.prod([len({*column}) for column in recording.levels.T])
    for side in (recording.is_held_out, ~recording.is_held_out):
        assert len(np.unique(recording.levels[side], axis=0)) == settings


@pytest.mark.parametrize("is_chain", [False, True])
def test_a_pair_is_two_rows_of_one_subject_that_differ_only_from_the_target_on(is_chain):
    train, _, facts = planted("pairs", is_chain)

    changed = train["z"] != train["z_after"]
    reached = np.array([changed[train["target"] == target].any(axis=0) for target in range(4)])
    assert not reached[0].any()
    assert np.array_equal(reached[1:], np.triu(np.ones((3, 3))) if is_chain else np.eye(3))
    assert np.array_equal(facts["adjacency"], np.eye(3, k=1) * is_chain)
    assert np.array_equal(train["x_after"], np.column_stack([train["z_after"], train["group"]]))
    assert (train["row"] != train["row_after"]).all()


def test_a_planted_chain_has_the_independences_of_its_graph_and_no_others():
    train, _, _ = planted("pairs", is_chain=True)

    a, b, c = train["z"].T
    cut = train["z_after"][train["target"] == 2].T
    assert max(p_of_independence(*pair) for pair in ((a, b), (b, c), (a, c), cut[1:])) < 1e-6
    assert min(p_of_independence(a[b == level], c[b == level]) for level in (1, 2)) > 0.01
    assert p_of_independence(*cut[:2]) > 0.01


def test_each_environment_pushes_its_target_down_or_up_and_nothing_else():
    train, test, facts = planted("environments")

    means = pd.DataFrame(train["z"]).groupby(train["environment"]).mean().to_numpy()
    moved = np.sign(means - means[0]) * (np.abs(means - means[0]) > 0.2)
    assert moved.T.tolist() == [
        [0, -1, 1, 0, 0, 0, 0],
        [0, 0, 0, -1, 1, 0, 0],
        [0, 0, 0, 0, 0, -1, 1],
    ]
    assert np.array_equal(facts["targets"], moved != 0)
    assert not test["environment"].any()
    assert {*test["group"]} == {2}


def test_a_seed_and_a_draw_give_their_own_rows_again():
    changes = {}, {}, {"seed": 1}, {"draw": 2}

    rows = [tuple(planted("pairs", **each)[0]["row"]) for each in changes]

    assert rows[0] == rows[1]
    assert len({*rows}) == 3


def test_the_floors_are_by_rank_and_only_the_ceiling_sees_the_truth():
    rng = np.random.default_rng(0)
    z = rng.uniform(-1, 1, (2000, 2))

    def scores(x, truth):
        train, test = ({"x": x[half::2], "z": truth[half::2]} for half in (0, 1))
        return {row["method"]: row.get("mcc") for row in floors(train, test, np.eye(2, k=1) > 0)}

    # Uniform sources give each of these sums a rank correlation of 0.7 with both.
    mixed = scores(z @ [[1, 1], [1, -1]], np.exp(5 * z))
    gaussian = rng.normal(size=(2000, 2))
    turned = scores(gaussian @ [[1, 0.9], [0.9, 1]], gaussian)

    assert mixed["raw"] == pytest.approx(0.7, abs=0.03)
    assert min(mixed["fastica"], mixed["supervised"], turned["supervised"]) > 0.99
    assert turned["pca"] == pytest.approx(6 / np.pi * np.arcsin(0.5**1.5), abs=0.03)

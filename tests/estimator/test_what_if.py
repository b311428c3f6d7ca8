"""Signs, calibration and what-ifs, against systems that can be run again."""

from copy import deepcopy
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from logs import machine
from scipy.stats import spearmanr
from worlds import World, scores, tally

from wscrl import CausalRepresentation
from wscrl.errors import InputError
from wscrl.estimator.checks import Check
from wscrl.estimator.scales import Scale

KINDS = ("pairs", "environments", "series")
STORED = Path(__file__).parents[1] / "stored"
pytestmark = pytest.mark.slow


@cache
def _fitted(kind):
    world = World(kind, 0, noise=0.03, rows=6000)
    return world, world.fit()


def fitted(kind):
    return deepcopy(_fitted(kind))


def calibrated(kind):
    world, model = fitted(kind)
    return world, model.calibrate(*world.table(*world.draw(20)))


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("kind", KINDS)
def test_what_ifs_have_a_twentieth_of_the_error_and_cover_about_nine_in_ten(kind):
    error, covered = scores(*calibrated(kind))

    assert error < 1 / 20
    assert 0.8 < covered < 0.97


@pytest.mark.parametrize("kind", KINDS)
def test_each_variable_rises_with_the_column_that_its_page_names(kind):
    world, model = fitted(kind)
    table, truth = world.table(*world.draw(2000))
    z = model.transform(table)

    model.save("model")

    page = Path("model/diagnostics.html").read_text()
    for column, scale in zip(z.T, model.fitted_.scales, strict=True):
        assert spearmanr(column, table[scale.rises_with])[0] > 0.5
        assert f"rises with {scale.rises_with}" in page
    found = model.evaluate(table, truth)
    for name, variable in found["matching"].items():
        assert found["signs"][name] == np.sign(
            np.corrcoef(z[:, int(variable[1])], truth[name])[0, 1]
        )


@pytest.mark.parametrize("kind", KINDS)
def test_calibration_gives_values_and_slopes_in_the_users_units(kind):
    world, model = calibrated(kind)
    table, truth = world.table(*world.draw(500))

    z = model.set_output(transform="pandas").transform(table)

    assert (((z - truth) / truth.std()).std() < 0.2).all()
    slopes = world.weights * (0.7 if kind == "series" else 1) * world.units / world.units[:, None]
    for i, j in np.argwhere(slopes):
        edge = model.graph_.edges[f"v{i}", f"v{j}"]
        assert np.sign(edge["effect"]) == np.sign(edge["slope"]) == np.sign(slopes[i, j])
        if kind != "series":
            assert edge["slope"] == pytest.approx(slopes[i, j], rel=0.15)


def test_a_name_on_the_wrong_variable_moves_and_setting_it_gives_that_value():
    world, model = fitted("pairs")
    table, truth = world.table(*world.draw(200))
    right = model.evaluate(table, truth)["matching"]["v1"]
    model.rename({"z0" if right != "z0" else "z1": "speed"})
    speed = -truth["v1"]

    model.calibrate(table, pd.DataFrame({"speed (m/s)": speed[5:150:12]}))

    place, value = int(right[1]), speed.mean() + speed.std()
    assert model.get_feature_names_out()[place] == "speed"
    assert model.fitted_.scales[place].unit == "m/s"
    for rows in (
        model.what_if(table, {"speed": value}).rows,
        model.counterfactual(table, {"speed": value}),
    ):
        np.testing.assert_allclose(model.transform(rows)[:, place], value, atol=0.02 * speed.std())
    np.testing.assert_allclose(model.intervene({"speed": value})[:, place], value, rtol=1e-5)
    np.testing.assert_allclose(model.inverse_transform(model.transform(table)), table, atol=0.2)


def test_a_bent_gauge_gets_a_broken_line():
    world, model = fitted("pairs")
    table, truth = world.table(*world.draw(600))
    gauge = np.exp((truth["v0"] - truth["v0"].mean()) / truth["v0"].std())

    z = model.calibrate(table[:60], {"gauge": gauge[:60].to_numpy()}).transform(table)

    values = z[:, [*model.get_feature_names_out()].index("gauge")]
    assert np.median(np.abs(values - gauge)) < 0.08


@given(st.lists(st.floats(0.1, 5), min_size=2, max_size=8, unique=True), st.sampled_from([-1, 1]))
def test_a_scale_and_its_inverse_agree_also_beyond_its_ends(steps, sign):
    scale = Scale(np.cumsum(steps).tolist(), (sign * np.cumsum(steps[::-1])).tolist())
    codes = np.linspace(-10, 50, 40)

    np.testing.assert_allclose(scale.codes_of(scale.values_of(codes)), codes, atol=1e-8)
    np.testing.assert_allclose(scale.values_of(np.array(scale.codes)), scale.values)


@pytest.mark.parametrize(
    ("known", "message"),
    [
        (lambda z, rng: {"a": z["v0"].where(z.index < 4)}, "takes at least 5"),
        (lambda z, rng: {"a": rng.normal(size=len(z))}, "No variable clearly follows 'a'"),
        (lambda z, rng: {"a": z["v0"], "b": 2 * z["v0"]}, "'a' and 'b' both follow"),
        (lambda z, rng: {"a": z["v0"][:10].to_numpy()}, "Give the same rows"),
        (lambda z, rng: {"a": ["low"] * len(z)}, "table of numbers"),
    ],
)
def test_known_values_that_settle_nothing_are_refused(known, message):
    world, model = fitted("pairs")
    table, truth = world.table(*world.draw(30))

    with pytest.raises(InputError, match=message):
        model.calibrate(table, known(truth, world.rng))


def test_rows_in_which_two_variables_move_together_are_refused():
    world, model = fitted("pairs")
    z = np.linspace(-1, 1, 8)[:, None] * [1, 1, 0] + [0, 0, 1] * world.rng.normal(size=(8, 1))

    with pytest.raises(InputError, match="about equally"):
        model.calibrate(world.measure(z), {"a": z[:, 0]})


def test_a_row_of_an_environment_keeps_its_cut():
    world, model = calibrated("environments")
    noise, forced = world.draw(300)
    forced[:, 1] = 1.5 + 0.5 * world.rng.normal(size=300)
    table = world.table(noise, forced)[0]
    forced[:, 0] = 1
    do, true = {"v0": world.units[0] + world.offsets[0]}, world.measure(world.solve(noise, forced))

    told, untold = (
        tally(table, model.what_if(x, do), true) for x in (table.assign(run="V1"), table)
    )

    assert told[0] < told[1] / 20 < untold[0]
    with pytest.raises(InputError, match="knows no environment 'v9'"):
        model.what_if(table.assign(run="v9"), do)


def test_a_change_starts_and_stops_and_stays_within_its_episode():
    world, model = calibrated("series")
    noise, forced = world.draw(80)
    table = world.table(noise, forced)[0]
    forced[20:40, 0] = 1
    true = world.measure(world.solve(noise, forced))
    do = {"v0": world.units[0] + world.offsets[0]}
    # Two machines write in turns, and the second's rows all come later than the change.
    both = pd.concat([table.assign(machine="a"), table.assign(machine="b")])
    both = both.iloc[np.r_[0:40, np.c_[40:80, 80:120].ravel(), 120:160]].reset_index(drop=True)

    outcome = model.what_if(both, do, start=21, stop=40, episode="machine")

    first = [each[both["machine"] == "a"] for each in outcome]
    error, floor, _ = tally(table, first, true)
    assert error < floor / 20
    for each in outcome:
        pd.testing.assert_frame_equal(each[:20], both[:20])
        pd.testing.assert_frame_equal(*(rows[both["machine"] == "b"] for rows in (each, both)))


def test_what_no_action_moves_cannot_be_set():
    log, truth = machine(acted=["a", "b"], edges={("a", "b"): 2})
    model = CausalRepresentation(3).fit(log, time="time", action="did")
    model.rename({z: name for name, z in model.evaluate(log, truth)["matching"].items()})

    model.what_if(log[:50], {"a": 0})

    with pytest.raises(InputError, match=r"what setting c would do\. No action moves c"):
        model.what_if(log[:50], {"c": 0})


@pytest.mark.parametrize(
    ("kind", "do", "more", "message"),
    [
        ("pairs", {"z0": 50}, {}, "far outside the data"),
        ("pairs", {"speed": 1}, {}, "no variable 'speed'"),
        ("pairs", {}, {}, "at least one"),
        ("pairs", {"z0": 1}, {"start": 3}, "are for a log"),
        ("pairs", {"z0": 1}, {"environment": "run"}, "takes no environment"),
        ("series", {"z0": 1}, {"start": 999}, "no row from 999"),
        ("series", {"z0": 1}, {"start": 9, "stop": 2}, "at least 9"),
        ("series", {"z0": 1}, {"action": ["never"] * 30}, "'never' in row 1"),
    ],
)
def test_a_question_without_an_answer_is_refused(kind, do, more, message):
    world, model = fitted(kind)

    with pytest.raises(InputError, match=message):
        model.what_if(world.table(*world.draw(30))[0], do, **more)


@pytest.mark.parametrize("check", [Check("not_paired"), Check("targeted_together", [0, 1])])
def test_a_fit_that_has_not_identified_a_variable_refuses_it(check):
    world, model = fitted("pairs")
    model.fitted_ = replace(model.fitted_, checks=[check])

    with pytest.raises(InputError, match="cannot say what setting z0"):
        model.what_if(world.table(*world.draw(30))[0], {"z0": 1})


@pytest.mark.parametrize("kind", KINDS)
def test_the_commands_keep_the_users_rows_and_columns_and_agree_with_python(kind, wscrl):
    world, model = fitted(kind)
    model.save("model")
    table, truth = world.table(*world.draw(60))
    table = table.iloc[:, ::-1].assign(lot=[f"{i:03d}" for i in range(60)], note="=1+1")
    table.to_csv("data.csv", sep=";", decimal=",", index=False)
    known = truth.assign(lot=table["lot"]).set_index("lot")[::-4]
    known.to_csv("known.csv")
    value = truth["v0"].median()

    calibrating = wscrl("calibrate", "model", "data.csv", "--against", "known.csv")
    asking = wscrl("what-if", "model", "data.csv", "--set", f"V0 = {value}", "--out", "out.csv")

    assert (calibrating[0], asking[0]) == (None, None)
    assert "is v0: calibrated on 15 rows" in calibrating[1]
    out = pd.read_csv("out.csv", dtype={"lot": str})
    expected = model.calibrate(table, truth[::-4]).what_if(table, {"v0": value})
    sensors = [name for name in table if name.startswith("s")]
    assert [*out] == [*table, *(f"{name}_{end}" for name in sensors for end in ("low", "high"))]
    assert ([*out["lot"]], {*out["note"]}) == ([*table["lot"]], {"'=1+1"})
    for suffix, values in zip(("", "_low", "_high"), expected, strict=True):
        np.testing.assert_allclose(out[[n + suffix for n in sensors]], values[sensors], atol=1e-4)
    assert (
        "never replaced"
        in wscrl("what-if", "model", "data.csv", "--set", "v0=0", "--out", "out.csv")[0]
    )


@pytest.mark.parametrize("form", ["row", "blanks", "same file", "few rows", "pandas", "time"])
def test_known_rows_are_found_however_they_are_named(form, wscrl):
    world, model = fitted("pairs")
    model.save("model")
    table, truth = world.table(*world.draw(60))
    truth = truth[["v2"]]
    sparse = truth.where(truth.index.to_series() % 6 == 0, axis=0)
    times = pd.date_range("2024-03-01 06:00", periods=60, freq="10s")
    data, known = {
        "row": (table, truth[::6].assign(Row=truth.index[::6] + 1).iloc[:, ::-1]),
        "blanks": (table, sparse),
        "same file": (table.join(sparse),) * 2,
        "few rows": (table[::6], truth[::6]),
        "pandas": (table, sparse),
        "time": (
            table.assign(time=times),
            truth[::6].assign(Time=times[::6].strftime("%d.%m.%Y %T")),
        ),
    }[form]
    data.to_csv("data.csv", index=False)
    known.to_csv("known.csv", index=form in ("pandas", "time"))

    assert wscrl("calibrate", "model", "data.csv", "--against", "known.csv")[0] is None

    found = CausalRepresentation.load("model").transform(table)
    np.testing.assert_allclose(found, model.calibrate(table, sparse).transform(table), rtol=1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("speed\n1\n2\n3\n4\n5", "a first column `row`"),
        ("row,speed\n1,1\n99,2", "line 3: the data have no row"),
        ("row,speed\n1,1\n1,2", "twice"),
        ("row,speed\n1,1\n2,fast", "'fast' is not a finite number"),
    ],
)
def test_a_bad_table_of_known_values_leaves_the_model_as_it_was(text, message, wscrl):
    world, model = fitted("pairs")
    model.save("model")
    before = Path("model/model.json").read_bytes()
    world.table(*world.draw(30))[0].to_csv("data.csv", index=False)
    Path("known.csv").write_text(text)

    assert message in wscrl("calibrate", "model", "data.csv", "--against", "known.csv")[0]
    assert Path("model/model.json").read_bytes() == before


def test_a_dropped_row_stays_with_empty_sensors_and_arrays_come_back_as_arrays(wscrl):
    world, model = fitted("pairs")
    model.save("model")
    table = world.table(*world.draw(30))[0]
    np.save("data.npy", table)
    table.mask((table.index == 4)[:, None] & (table.columns == "s1")).to_csv(
        "data.csv", index=False
    )
    asking = ("what-if", "model", "--set", "z0=1")

    wscrl(*asking[:2], "data.csv", *asking[2:], "--drop-incomplete", "--out", "out.parquet")
    wscrl(*asking[:2], "data.npy", *asking[2:], "--by-order", "--out", "out.npz")

    rows, arrays = pd.read_parquet("out.parquet"), np.load("out.npz")
    assert [*rows.index[rows.isna().all(axis=1)]] == [4]
    np.testing.assert_allclose(rows[table.columns].drop(4), np.delete(arrays["x"], 4, 0), atol=1e-5)
    assert (arrays["low"] < arrays["x"]).all()


def test_a_model_of_an_earlier_release_answers_too(wscrl):
    model, data = STORED / "model-2/pairs", STORED / "model-2/pairs-data.npz"
    loaded, x = CausalRepresentation.load(model), np.load(data)["x"]
    name = loaded.get_feature_names_out()[0]

    assert wscrl("what-if", model, data, "--set", f"{name}=1", "--out", "out.npz")[0] is None

    np.testing.assert_allclose(np.load("out.npz")["x"], loaded.counterfactual(x, {name: 1}))


def test_skewed_variables_go_where_they_have_never_been():
    rng = np.random.default_rng(0)
    weights, mixing = np.array([[0, 1, -1], [0, 0, 1], [0, 0, 0]]), rng.normal(size=(3, 8))

    def solve(noise, forced):
        z = np.zeros_like(noise)
        for j in range(3):
            z[:, j] = np.where(
                np.isnan(forced[:, j]), z @ weights[:, j] + noise[:, j], forced[:, j]
            )
        return z

    noise, new = rng.exponential(size=(2, 4000, 3)) - 1
    free = np.full(noise.shape, np.nan)
    z = solve(noise, free)
    after = solve(noise, np.where(rng.integers(4, size=(4000, 1)) == np.arange(3), new, np.nan))
    model = CausalRepresentation().fit(z @ mixing, after @ mixing)
    model.calibrate(z[:20] @ mixing, {"b": z[:20, 1]})

    rows = model.what_if(z @ mixing, {"b": -1}).rows

    true = solve(noise, np.where([False, True, False], -1, free)) @ mixing
    assert np.square(rows - true).sum() < np.square(z @ mixing - true).sum() / 100


@pytest.mark.parametrize("seed", range(6))
def test_a_slipped_decimal_point_among_the_known_values_is_named(seed):
    world, model = fitted("pairs")
    table, truth = world.table(*world.draw(12 + seed))
    values = truth["v0"].to_numpy().copy()
    values[seed] *= 10

    with pytest.raises(InputError, match=f"value {values[seed]:g} of 'a' lies far off"):
        model.calibrate(table, {"a": values})


def test_values_and_environments_are_matched_by_index_and_in_any_letter_case():
    world, model = calibrated("environments")
    table, truth = world.table(*world.draw(40))
    do = {"v0": truth["v0"][::-1]}

    unchanged = model.what_if(table, do).rows
    cut, upper = (
        model.what_if(table.assign(**{c: "v1"}), {"v0": truth["v0"].max()}) for c in ("run", "Run")
    )

    np.testing.assert_allclose(unchanged, table, atol=0.2)
    np.testing.assert_array_equal(cut.rows[table.columns], upper.rows[table.columns])


def test_a_change_goes_on_through_a_gap_and_another_step_in_time_is_refused():
    world, model = calibrated("series")
    table = world.table(*world.draw(60))[0].assign(did="")
    do = {"v0": 3 * world.units[0] + world.offsets[0]}
    sensors = [*model.feature_names_in_]

    whole, gapped = (
        model.what_if(x, do, stop=20, allow_extremes=True) for x in (table, table.drop(20))
    )

    assert (whole.rows[sensors] - table[sensors]).loc[21].abs().max() > 0.3
    np.testing.assert_allclose(gapped.rows[sensors], whole.rows[sensors].drop(20), atol=0.05)
    with pytest.raises(InputError, match=r"lie 3 apart in time, and the fitted ones 0\.5"):
        model.what_if(table[::6], {"v0": world.offsets[0]})


def test_empty_lines_are_no_rows_and_a_comma_must_be_clear(wscrl):
    world, model = fitted("series")
    model.save("model")
    table = world.table(*world.draw(40))[0]
    Path("data.csv").write_text(table.to_csv(index=False).replace("\n", "\n\n"))
    asking = ("what-if", "model", "data.csv", "--out", "out.csv", "--start", 20, "--set")

    assert "decimals or thousands" in wscrl(*asking, "z0=1,500")[0]
    assert wscrl(*asking, "z0=1,5")[0] is None

    out = pd.read_csv("out.csv")
    assert (len(out), (out["s0_high"] > out["s0"]).idxmax()) == (40, 19)


def test_without_a_header_only_the_columns_that_were_read_change(wscrl):
    world, model = fitted("pairs")
    model.save("model")
    table = world.table(*world.draw(30))[0]
    table.assign(lot=7).to_csv("data.csv", header=False, index=False)

    wscrl(
        "what-if",
        "model",
        "data.csv",
        "--set",
        "z0=1",
        "--by-order",
        "--ignore",
        9,
        "--out",
        "out.csv",
    )

    out = pd.read_csv("out.csv")
    np.testing.assert_allclose(out.iloc[:, :8], model.what_if(table, {"z0": 1}).rows, atol=1e-5)
    assert {*out["9"]} == {7}


def test_a_parquet_index_names_the_environments_and_keeps_its_name(wscrl):
    world, model = fitted("environments")
    model.save("model")
    table = world.table(*world.draw(30))[0].assign(run=["v1", "v2"] * 15)
    table.set_index("run").to_parquet("data.parquet")

    assert wscrl("what-if", "model", "data.parquet", "--set", "z0=1", "--out", "out.csv")[0] is None

    out, expected = pd.read_csv("out.csv"), model.what_if(table, {"z0": 1}).rows
    pd.testing.assert_frame_equal(out[table.columns], expected, atol=1e-5)

"""Logs as people save them: their times, actions, episodes and frames."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from wscrl.errors import InputError
from wscrl.io.actions import actions_of
from wscrl.io.graphs.graph_file import read_graph
from wscrl.io.in_memory import log_of
from wscrl.io.selection import EVERYTHING, Selection
from wscrl.io.series_files import Timeline, read_series

# A minute apart, past midnight and the end of a month, with a gap before the last two.
TIMES = pd.Timestamp("2024-03-31 23:55") + pd.to_timedelta([*range(10), 20, 21], "min")
RUNS = [0] * 10 + [1] * 2
TIMELINE = Timeline("time", ("did",))


def table(times=TIMES):
    readings = np.random.default_rng(0).normal(size=(len(times), 2)).round(3)
    did = np.resize(["open", "", "shut"], len(times))
    return pd.DataFrame({"time": times, "did": did, "p": readings[:, 0], "q": readings[:, 1]})


def read(tmp_path, text, timeline=TIMELINE, selection=EVERYTHING):
    (path := tmp_path / "log.csv").write_text(text, "utf-8")
    return read_series([path], timeline, selection)


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y-%m-%d %H:%M+02:00",
        "%Y/%m/%d %H:%M",
        "%d.%m.%Y %H:%M",
        "%d/%m/%Y %H:%M:%S",
        "%m/%d/%Y %I:%M %p",
        "%d %b %Y %H:%M",
        "%Y%m%d%H%M%S",
        "%H:%M:%S",
        "%H:%M",
        "%I:%M:%S %p",
        "%s",
    ],
)
def test_every_way_to_write_the_times_gives_the_same_runs(form, tmp_path):
    series = read(tmp_path, table([each.strftime(form) for each in TIMES]).to_csv(index=False))

    assert series.run.tolist() == RUNS
    assert series.names == ["p", "q"]


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y"])
def test_the_order_of_day_and_month_is_the_one_that_gives_even_steps(form, tmp_path):
    days = pd.date_range("2024-01-01", periods=12).delete(5).strftime(form)

    assert read(tmp_path, table(days).to_csv(index=False)).run.tolist() == [0] * 5 + [1] * 6


@pytest.mark.parametrize(
    "saved",
    [
        lambda log: log.to_csv(index=False, sep=";", decimal=","),
        lambda log: log.to_csv(sep="\t"),
        lambda log: "Line 4, March\n\n" + log.to_csv(index=False).replace("\n", "\n\n"),
        lambda log: log.rename(columns={"time": "Time", "did": "DID"}).to_csv(index=False),
        lambda log: log[["p", "did", "q", "time"]].to_csv(index=False),
    ],
)
def test_other_ways_to_save_it_give_the_same_log(saved, tmp_path):
    series = read(tmp_path, saved(table()))

    np.testing.assert_array_equal(series.x, table()[["p", "q"]])
    assert series.run.tolist() == RUNS
    assert series.actions[0].labels == ["none", "open", "shut"]
    assert series.actions[0].values.tolist() == [1, 0, 2] * 4


@pytest.mark.parametrize(
    ("row", "time", "message"),
    [
        (4, TIMES[3], r"line 6 \(2024-03-31 23:58:00\) repeats the time of 5 "),
        (4, TIMES[1], r"line 6 \(2024-03-31 23:56:00\) is earlier than 5 "),
        (4, "noon", "line 6: 'noon' cannot be read as a time"),
        (4, TIMES[4] - pd.Timedelta("1h"), "If the clocks went back"),
        (4, None, "line 6: the time is missing"),
    ],
)
def test_a_bad_time_is_named_with_its_line(row, time, message, tmp_path):
    log = table().astype({"time": object})
    log.loc[row, "time"] = time

    with pytest.raises(InputError, match=message):
        read(tmp_path, log.to_csv(index=False))


def test_a_row_that_is_dropped_leaves_a_gap(tmp_path):
    log = table()
    log.loc[3, "p"] = None

    series = read(tmp_path, log.to_csv(index=False), selection=Selection(drop_incomplete=True))

    assert series.run.tolist() == [0] * 3 + [1] * 6 + [2] * 2
    assert series.rows.tolist() == [0, 1, 2, *range(4, 12)]


@given(st.lists(st.tuples(st.sampled_from("xy"), st.sampled_from([1, 1, 1, 5])), min_size=8))
def test_rows_share_a_run_if_one_machine_wrote_them_a_step_apart(entries):
    entries = [("x", 1)] * (len(entries) + 2) + entries  # So that 1 is the usual step.
    log = pd.DataFrame(entries, columns=["machine", "step"])
    log["time"] = log.groupby("machine")["step"].cumsum()

    series = log_of(np.arange(len(log))[:, None] + 0.5, log["time"], None, log["machine"])

    written = log.iloc[series.rows]
    follows = (written["machine"] == written["machine"].shift()) & (written["step"] == 1)
    assert (np.diff(series.run) == 0).tolist() == follows[1:].tolist()
    np.testing.assert_array_equal(series.x[:, 0], series.rows + 0.5)


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["Open", "open ", None, "-", "shut"], ["none", "Open", "shut"]),
        (["arr\u00eat", "arre\u0302t", "marche"], ["arr\u00eat", "marche"]),
        ([0, 2, 1, 2, 0], ["0", "1", "2"]),
        (["1", "1.0", "2", "", "N/A"], ["1", "2", "none"]),
        ([True, False, True, True, False], ["0", "1"]),
        ([0.5, 1.5, 2.5, 0.5, None], None),
        ([40, None, None, 60, None], None),
        (["0,5", "1,5", "2,5", "0,5", ""], None),
    ],
)
def test_actions_are_labels_or_set_points(cells, labels):
    (action,) = actions_of(pd.DataFrame({"did": cells}), "log")

    assert action.labels == labels


def test_a_blank_set_point_is_offered_both_as_not_set_and_as_unchanged():
    (action,) = actions_of(pd.DataFrame({"speed": [0.5, None, 1.5, None, 2.5]}), "log")

    is_set, value, last = action.columns.T * [[1], [(2 / 3) ** 0.5], [(2 / 3) ** 0.5]]

    np.testing.assert_allclose(is_set, [1, 0, 1, 0, 1])
    np.testing.assert_allclose(value, [-1, 0, 0, 0, 1], atol=1e-6)
    np.testing.assert_allclose(last, [-1, -1, 0, 0, 1], atol=1e-6)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["on"] * 50, "never changes"),
        ([*np.arange(49) + 0.5, "fault"], "'fault' in row 50"),
        ([f"{i} rpm" for i in range(200)], "the limit is 100"),
    ],
)
def test_an_unusable_action_is_refused(cells, message):
    with pytest.raises(InputError, match=message):
        actions_of(pd.DataFrame({"did": cells}), "log")


def test_a_dataframe_an_archive_and_a_table_give_the_same_log(tmp_path):
    log = table()
    np.savez(tmp_path / "log.npz", x=log[["p", "q"]], time=TIMES, did=log["did"].to_numpy(str))
    indexed = log.set_index("time")
    unnamed = indexed[["p", "q"]].rename_axis(None)

    for series in (
        log_of(log, "Time", ["did"]),
        log_of(indexed, indexed.index, indexed["did"]),
        log_of(unnamed, unnamed.index, [[each] for each in log["did"]]),
        log_of(log[["p", "q"]].to_numpy(), TIMES.to_numpy(), log["did"].tolist()),
        read_series([tmp_path / "log.npz"], TIMELINE, EVERYTHING),
    ):
        np.testing.assert_array_equal(series.x, log[["p", "q"]])
        assert series.run.tolist() == RUNS
        assert series.actions[0].values.tolist() == [1, 0, 2] * 4


@pytest.mark.parametrize("has_names", [True, False])
def test_frames_follow_their_numbers_and_take_their_actions_from_a_table(has_names, tmp_path):
    names = ["run1_8", "run1_9", "run1_10", "run1_12", "run2_1", "run2_2"]
    (folder := tmp_path / "frames").mkdir()
    for grey, name in enumerate(names):
        Image.new("RGB", (8, 8), (40 * grey,) * 3).save(folder / f"{name}.png")
    actions = pd.DataFrame({"frame": names, "did": ["up", "down", "", "up", "up", "down"]})
    actions = actions[::-1] if has_names else actions[["did"]]
    actions.to_csv(path := tmp_path / "actions.csv", index=False)

    series = read_series([folder], Timeline("name", (str(path),)), EVERYTHING)

    assert series.x[:, 0, 0, 0].tolist() == [0, 40, 80, 120, 160, 200]
    assert series.run.tolist() == [0, 0, 0, 1, 2, 2]
    assert series.actions[0].values.tolist() == [2, 0, 1, 2, 2, 0]


def test_frames_that_are_named_after_their_times_are_one_episode(tmp_path):
    for time in TIMES:
        Image.new("RGB", (8, 8), "white").save(tmp_path / f"cam_{time:%Y-%m-%d_%H-%M-%S}.png")

    assert read_series([tmp_path], Timeline("name"), EVERYTHING).run.tolist() == RUNS


@pytest.mark.parametrize("times", [TIMES, np.arange(12) / 10, TIMES.strftime("%H:%M:%S")])
def test_a_log_without_its_flag_is_recognised(times, wscrl, tmp_path):
    table(times).rename(columns={"time": "when"}).to_csv(tmp_path / "log.csv", index=False)

    error, _, _ = wscrl("fit", tmp_path / "log.csv", "--out", tmp_path / "model")

    assert "`--time when`" in error


def test_a_graph_with_lags_counts_each_direction_and_each_lag(wscrl, tmp_path):
    (true := tmp_path / "true.csv").write_text(
        "source,target,lag\na,a,1\na,b,0\nb,a,1\nb,c,1\nb,c,2\n"
    )
    (guess := tmp_path / "guess.csv").write_text("source,target,lag\na,b,1\nb,c,2\nc,b,1\n")

    _, output, _ = wscrl("graph-distance", true, guess, "--json")

    assert [*read_graph(true).edges] == [("a", "b"), ("b", "a"), ("b", "c")]
    assert output.strip() == '{"shd": 2, "sid": null, "wrong_lags": 1}'

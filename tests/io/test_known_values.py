"""Known values find their rows, however the two files write their keys."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wscrl.errors import InputError
from wscrl.io.known_values import read_known
from wscrl.io.selection import Selection
from wscrl.io.times import times_of

YEAR = pd.date_range("2024-01-01 06:30", "2024-12-31 06:30")
MARCH = YEAR[YEAR.month == 3]
FORMS = [
    "%Y-%m-%d %H:%M:%S",
    "%Y-%m-%dT%H:%M:%S",
    "%Y/%m/%d %H:%M",
    "%d.%m.%Y %H:%M",
    "%d.%m.%y %H:%M",
    "%m/%d/%Y %H:%M",
    "%m/%d/%y %H:%M",
    "%d/%m/%Y %I:%M %p",
    "%m/%d/%y %I:%M:%S %p",
]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("known") / "known.csv"

    def read(known, keys):
        pd.DataFrame(known).to_csv(path, index=False)
        return read_known(path, pd.DataFrame(keys), [], Selection())

    return read


@given(st.sampled_from(FORMS), st.sampled_from(FORMS), st.sets(st.integers(0, 300), max_size=5))
def test_times_in_any_two_forms_name_the_same_rows(read, data_form, known_form, places):
    times = YEAR.delete(slice(1, None, 7))
    rows = [*places, len(times) - 1]  # The last is the 31st, which settles the order.
    known = {"time": times[rows].strftime(known_form), "speed": 1.5}
    assert [*read(known, {"time": times.strftime(data_form)}).rows] == rows


@pytest.mark.parametrize("form", FORMS)
def test_a_day_that_the_data_lack_is_named_and_not_swapped_with_its_month(read, form):
    known = {"time": ["2024-03-15 06:30", "2024-04-03 06:30"], "speed": 1.5}
    with pytest.raises(InputError, match="line 3: the data have no time '2024-04-03"):
        read(known, {"time": MARCH.strftime(form)})


def test_dates_that_fit_either_way_round_are_refused(read):
    with pytest.raises(InputError, match="either way round"):
        read({"time": ["04.03.2024 06:30"], "speed": 1.5}, {"time": YEAR.astype(str)})


@pytest.mark.parametrize("form", FORMS)
def test_a_logs_dates_all_share_one_order_of_day_and_month(form):
    seconds = times_of(pd.Series(MARCH.strftime(form)), "line")
    assert [*seconds] == [86_400 * day for day in range(31)]


@pytest.mark.parametrize("rows", [[4, 1], [2, 0, 1, 4, 3]])
@pytest.mark.parametrize("labels", [[*"vwxyz"], [11, 12, 13, 14, 15]])
def test_a_key_may_stand_in_any_column(read, labels, rows):
    known = read({"speed": 1.5, "Batch": [labels[row] for row in rows]}, {"batch": labels})
    assert ([*known.rows], [*known.values]) == (rows, ["speed"])


def test_measurements_that_the_data_have_too_are_no_key(read):
    both = {"heat": [1.5, 2.5, 0.5], "speed": [0.1, 0.3, 0.2]}
    assert [*read(both, {"speed": both["speed"]}).values] == ["heat", "speed"]


@pytest.mark.parametrize("clock", ["2:05 PM", "12:05 AM", "02:05:00 pm", "11:05:00.5PM"])
def test_a_twelve_hour_clock_leaves_all_dates_in_one_order(clock):
    cells = pd.Series([f"{day}/3/2024 {clock}" for day in range(1, 32)])
    assert [*times_of(cells, "line")] == [86_400 * day for day in range(31)]

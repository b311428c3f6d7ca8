"""Codes as tables, against the arrays of the same command."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from wscrl.errors import InputError
from wscrl.io.code_files import write_codes

STORED = Path(__file__).parents[1] / "stored/model-2"
READERS = {"csv": pd.read_csv, "parquet": pd.read_parquet}


@pytest.mark.parametrize("suffix", READERS)
def test_a_table_holds_the_arrays_and_is_never_replaced(suffix, wscrl, tmp_path):
    command = "apply", STORED / "pairs", STORED / "pairs-data.npz", "--out"
    wscrl(*command, tmp_path / "codes.npz")
    wscrl(*command, out := tmp_path / f"codes.{suffix}")

    arrays, table = np.load(tmp_path / "codes.npz"), READERS[suffix](out)
    names = [*table.columns[: arrays["z"].shape[1]]]
    np.testing.assert_allclose(table[names], arrays["z"], rtol=1e-6)
    np.testing.assert_allclose(table[[f"{n}_after" for n in names]], arrays["z_after"], rtol=1e-6)
    assert [*table["target"].fillna("").map(["", *names].index)] == [*arrays["target"]]
    assert "never replaced" in str(wscrl(*command, out))


@pytest.mark.parametrize("suffix", READERS)
def test_dropped_rows_stay_in_their_places(suffix, tmp_path):
    arrays = {"z": np.eye(2), "label": np.array(["a", "c"]), "kept": np.array([True, False, True])}

    write_codes(out := tmp_path / f"codes.{suffix}", arrays, ["load", "heat"])

    assert READERS[suffix](out).fillna(-1).to_dict("list") == {
        "label": ["a", -1, "c"],
        "load": [1, -1, 0],
        "heat": [0, -1, 1],
    }


def test_a_variable_cannot_take_another_columns_name(tmp_path):
    arrays = {"z": np.eye(2), "target": np.array([0, 1])}

    with pytest.raises(InputError, match="two columns 'target'"):
        write_codes(tmp_path / "codes.csv", arrays, ["load", "target"])

"""Saving a table, and reading one as the commands do."""

from wscrl.io.selection import Selection
from wscrl.io.tables.numeric_table import as_numbers, without_incomplete
from wscrl.io.tables.table_file import read_table


def save(folder, text, name="file.csv"):
    path = folder / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def read_numeric_table(path, **selection):
    flags = Selection(**selection)
    return without_incomplete(as_numbers(read_table(path, (), flags), (), flags), path)

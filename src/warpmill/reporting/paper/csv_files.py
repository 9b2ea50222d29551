"""The evaluation's CSV files."""

from contextlib import suppress
from pathlib import Path

import pandas as pd

from warpmill._core.csv_files import cell_text, number_cell, read_rows, text_cell, write_rows

# Names, which stay text even if they read as 007 or NA. Only a kernel's can hold any character.
_NAMES = ["group", "workload", "gpu"]
_KERNEL = "kernel"


def write_csv(path: Path, table: pd.DataFrame) -> None:
    def cells(column: str) -> list[str]:
        if pd.api.types.is_numeric_dtype(table[column]):
            return ["" if pd.isna(value) else number_cell(value) for value in table[column]]
        return [text_cell(text) if column == _KERNEL else text for text in table[column]]

    write_rows(path, [list(table.columns), *zip(*map(cells, table.columns), strict=True)])


def read_csv(path: Path) -> pd.DataFrame:
    table = pd.DataFrame([row for _, row in read_rows(path)])
    for column in table.columns.difference(_NAMES):
        with suppress(ValueError):  # a column of words
            cells = table[column]
            table[column] = cells.map(cell_text) if column == _KERNEL else pd.to_numeric(cells)
    return table

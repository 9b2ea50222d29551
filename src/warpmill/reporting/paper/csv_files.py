"""The evaluation's CSV files."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from warpmill._core.files import write_rows
from warpmill.profiling.launch_csv import cell_text, text_cell
from warpmill.reporting.result_csv import number_cell

# Names, which stay text even if they read as 007 or NA. Only a kernel's can hold any character.
_NAMES = ("group", "workload", "gpu")
_KERNEL = "kernel"


def write_csv(path: Path, table: pd.DataFrame) -> None:
    def cells(column: str) -> list[str]:
        if pd.api.types.is_numeric_dtype(table[column]):
            return ["" if pd.isna(value) else number_cell(value) for value in table[column]]
        return [text_cell(text) if column == _KERNEL else text for text in table[column]]

    write_rows(path, [list(table.columns), *zip(*map(cells, table.columns), strict=True)])


def read_csv(path: Path) -> pd.DataFrame:
    readers: dict[str, Callable[[str], str]] = {**dict.fromkeys(_NAMES, str), _KERNEL: cell_text}
    return pd.read_csv(path, converters=readers, keep_default_na=False, na_values=[""])

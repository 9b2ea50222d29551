"""The evaluation of sampling methods in the STEM+ROOT paper, on a study's own workloads.

The paper is Chung, Na, Kang and Kim, "Swift and Trustworthy Large-Scale GPU Simulation with
Fine-Grained Error Modeling and Hierarchical Clustering", MICRO 2025.
"""

from contextlib import suppress
from pathlib import Path

import pandas as pd

from warpmill._core.csv_files import cell_text, number_cell, read_rows, text_cell, write_rows

METHOD_NAMES = {
    "random": "Random",
    "pka": "PKA",
    "sieve": "Sieve",
    "photon": "Photon",
    "stem": "STEM+ROOT",
    "ratio": "ratio",
}
# The paper has Random in Figure 9 and Table 3 alone.
COMPARED = tuple(method for method in METHOD_NAMES if method != "random")
# The methods that take an error bound, and so are in Figure 11.
BOUNDED = ("stem", "ratio")

# In a column of workloads, the mean of a group; in one of methods, the run of every launch.
MEAN = "(mean)"
FULL = "full"

MEASURES = {
    "speedup": "Speedup (times)",
    "error_percent": "Error (%)",
    "overhead": "Overhead (times)",
}
CIRCULAR = (
    "Scored on the profiled durations that the plans were made from. On those, ratio has no error "
    "by construction and stops early; Table 4 is the fair test."
)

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

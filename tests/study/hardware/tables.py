import numpy as np

from warpmill.profiling.table import Labels, LaunchTable


def table_of(*names, process=None, grids=None):
    strings, codes = np.unique(names, return_inverse=True)
    labels, ones = Labels(tuple(strings.tolist()), codes.astype(np.int32)), np.ones(len(names), int)
    return LaunchTable(
        ids=np.arange(len(names)),
        name=labels,
        grid=np.column_stack([grids or ones, ones, ones]),
        block=np.column_stack([32 * ones, ones, ones]),
        duration_ns=1000 * ones,
        process=np.array(process or 0 * ones),
        device=0 * ones,
        stream=7 * ones,
        mangled_name=labels,
    )

"""Compare one GPU's simulated launches with the measured ones, in two tables and a plot."""

from pathlib import Path
from typing import Any

from warpmill.files import read_json
from warpmill.hardware.correlation import correlate
from warpmill.hardware.correlation_plot import draw_correlation
from warpmill.hardware.correlation_tables import summary, write_pairs, write_summary
from warpmill.news import plain_errors, say
from warpmill.reporting.speedup_plot import save_figure
from warpmill.upkeep.seals import sealing

snakemake: Any = globals()["snakemake"]  # Snakemake puts the job's files here

with plain_errors(Path(snakemake.log[0])), sealing([*snakemake.input, *snakemake.output]):
    result = correlate(read_json(Path(snakemake.input.request)))
    write_summary(Path(snakemake.output.summary), result)
    write_pairs(Path(snakemake.output.launches), result)

    figure = draw_correlation(result)
    save_figure(figure, Path(snakemake.output.pdf))
    save_figure(figure, Path(snakemake.output.png))

    say(summary(result))
    for caveat in result.caveats:
        say(f"note: {caveat}")

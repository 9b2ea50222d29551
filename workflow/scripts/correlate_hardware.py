"""Compare one GPU's simulated launches with the measured ones, in two tables and a plot."""

from pathlib import Path
from typing import Any

from warpmill._core.exits import plain_errors
from warpmill._core.files import read_json
from warpmill._core.log import logger
from warpmill.reporting.correlation import correlate
from warpmill.reporting.correlation.plot import draw_correlation
from warpmill.reporting.correlation.summary import summary, write_pairs, write_summary
from warpmill.reporting.style import save_figure
from warpmill.study.upkeep.checksums import with_checksums

snakemake: Any = globals()["snakemake"]  # Snakemake puts the job's files here

with plain_errors(Path(snakemake.log[0])), with_checksums([*snakemake.input, *snakemake.output]):
    result = correlate(read_json(Path(snakemake.input.request)))
    write_summary(Path(snakemake.output.summary), result)
    write_pairs(Path(snakemake.output.launches), result)

    figure = draw_correlation(result)
    save_figure(figure, Path(snakemake.output.pdf))
    save_figure(figure, Path(snakemake.output.png))

    logger.info(summary(result))
    for caveat in result.caveats:
        logger.info(f"note: {caveat}")

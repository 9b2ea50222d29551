"""Write summary.csv for one sweep, and plot it."""

from pathlib import Path
from typing import Any

from warpmill._core.exits import plain_errors
from warpmill._core.files import read_json
from warpmill._core.log import logger
from warpmill.jobs import site_config
from warpmill.reporting.speedup_plot import draw_speedups
from warpmill.reporting.speedups import write_summary
from warpmill.reporting.style import save_figure
from warpmill.study.upkeep.checksums import with_checksums

snakemake: Any = globals()["snakemake"]  # Snakemake puts the job's files here

with plain_errors(Path(snakemake.log[0])), with_checksums([*snakemake.input, *snakemake.output]):
    sweep, summary = read_json(Path(snakemake.input.request)), Path(snakemake.output.summary)
    write_summary(summary, sweep, site_config())

    figure = draw_speedups(summary)
    save_figure(figure, Path(snakemake.output.pdf))
    save_figure(figure, Path(snakemake.output.png))

    logger.info(f"sweep {sweep['name']}: speedups over {sweep['baseline']} are in {summary}")

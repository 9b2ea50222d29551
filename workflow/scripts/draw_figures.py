"""Write the CSV, PDF and PNG of some of the paper's figures and tables."""

from pathlib import Path
from typing import Any

from warpmill._core.exits import plain_errors
from warpmill._core.files import read_json
from warpmill._core.log import logger
from warpmill.reporting.paper.figures import Sources, write_figure
from warpmill.study.upkeep.checksums import with_checksums

snakemake: Any = globals()["snakemake"]  # Snakemake puts the job's files here

with plain_errors(Path(snakemake.log[0])), with_checksums([*snakemake.input, *snakemake.output]):
    sources = Sources(read_json(Path(snakemake.input.request)))
    sheets = [Path(file) for file in snakemake.output if file.endswith(".csv")]
    for sheet in sheets:
        write_figure(sheet, sources)
    logger.info(
        f"{', '.join(sheet.stem for sheet in sheets)}: PDF, PNG and CSV in {sheets[0].parent}"
    )

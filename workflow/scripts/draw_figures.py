"""Write the CSV, PDF and PNG of some of the paper's figures and tables."""

from pathlib import Path
from typing import Any

from warpmill.evaluation.exhibits import Sources, write_exhibit
from warpmill.files import read_json
from warpmill.news import plain_errors, say
from warpmill.upkeep.seals import sealing

snakemake: Any = globals()["snakemake"]  # Snakemake puts the job's files here

with plain_errors(Path(snakemake.log[0])), sealing([*snakemake.input, *snakemake.output]):
    sources = Sources(read_json(Path(snakemake.input.request)))
    sheets = [Path(file) for file in snakemake.output if file.endswith(".csv")]
    for sheet in sheets:
        write_exhibit(sheet, sources)
    say(f"{', '.join(sheet.stem for sheet in sheets)}: PDF, PNG and CSV in {sheets[0].parent}")

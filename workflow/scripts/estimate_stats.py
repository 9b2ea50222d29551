"""Write stats.csv, kernels.csv, provenance.json and report.html for one workload on one GPU."""

from pathlib import Path
from typing import Any

from warpmill._core.exits import plain_errors
from warpmill._core.files import write_json
from warpmill._core.log import RESULT, logger
from warpmill.jobs import site_config
from warpmill.reporting.estimates import estimate_statistics, lacking_intervals
from warpmill.reporting.page import write_page
from warpmill.reporting.provenance import headline, provenance, summary
from warpmill.reporting.result_csv import write_tables
from warpmill.reporting.results import load_results
from warpmill.study.upkeep.checksums import with_checksums

snakemake: Any = globals()["snakemake"]  # Snakemake puts the job's files here

with plain_errors(Path(snakemake.log[0])), with_checksums([*snakemake.input, *snakemake.output]):
    names = ("workload", "request", "launches", "profile", "plan", "traces")
    results = load_results(site_config(), **{name: Path(snakemake.input[name]) for name in names})
    figures, record = estimate_statistics(results), provenance(results)

    write_tables(results, figures, Path(snakemake.output.stats), Path(snakemake.output.kernels))
    write_json(Path(snakemake.output.provenance), record)
    write_page(Path(snakemake.output.page), results, figures, record)

    logger.log(RESULT, summary(results, figures))
    logger.log(RESULT, headline(results, figures))
    for caveat in record["caveats"]:
        logger.log(RESULT, f"note: {caveat}")
    for note in lacking_intervals(results.plan, figures):
        logger.info(f"note: {note}")

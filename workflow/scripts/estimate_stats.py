"""Write stats.csv, kernels.csv, provenance.json and report.html for one workload on one GPU."""

from pathlib import Path
from typing import Any

from warpmill.files import write_json
from warpmill.news import plain_errors, say
from warpmill.reporting.estimates import estimate_figures, lacking_intervals
from warpmill.reporting.page import write_page
from warpmill.reporting.provenance import headline, provenance, summary
from warpmill.reporting.results import load_results
from warpmill.reporting.tables import write_kernels, write_stats
from warpmill.stages import site_config
from warpmill.upkeep.seals import sealing

snakemake: Any = globals()["snakemake"]  # Snakemake puts the job's files here

with plain_errors(Path(snakemake.log[0])), sealing([*snakemake.input, *snakemake.output]):
    names = ("workload", "request", "launches", "profile", "plan", "traces")
    results = load_results(site_config(), **{name: Path(snakemake.input[name]) for name in names})
    figures, record = estimate_figures(results), provenance(results)

    write_stats(Path(snakemake.output.stats), results, figures)
    write_kernels(Path(snakemake.output.kernels), results)
    write_json(Path(snakemake.output.provenance), record)
    write_page(Path(snakemake.output.page), results, figures, record)

    say(summary(results, figures))
    say(headline(results, figures))
    for caveat in (*record["caveats"], *lacking_intervals(results.plan, figures)):
        say(f"note: {caveat}")

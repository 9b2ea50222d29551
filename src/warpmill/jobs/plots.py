"""The jobs that draw: a sweep's figures, a correlation, and the paper's figures."""

from pathlib import Path

from warpmill._core.log import logger
from warpmill.models.config import Site
from warpmill.models.requests import CorrelateRequest, DrawRequest, SweepRequest
from warpmill.reporting import speedups
from warpmill.reporting.correlation import correlate
from warpmill.reporting.correlation import summary as tables
from warpmill.reporting.correlation.plot import draw_correlation
from warpmill.reporting.paper.figures import Sources, write_figure
from warpmill.reporting.style import save_figure
from warpmill.reporting.sweep_metrics import RELATIVE, write_metric
from warpmill.reporting.sweep_plot import draw_sweep


def summarise_sweep(request: SweepRequest, summary: Path, pdf: Path, png: Path, site: Site) -> None:
    gains = speedups.write_summary(summary, request, site)
    figure = draw_sweep(request, gains, f"Speedup over {request.baseline}", is_ratio=True)
    save_figure(figure, pdf)
    save_figure(figure, png)
    logger.info(f"sweep {request.name}: speedups over {request.baseline} are in {summary}")


def plot_metric(request: SweepRequest, table: Path, pdf: Path, png: Path, site: Site) -> None:
    estimates, unit = write_metric(table, request, site)
    relative = f"{table.stem.removeprefix(RELATIVE)} relative to {request.baseline}"
    figure = draw_sweep(
        request, estimates, f"{table.stem} ({unit})" if unit else relative, not unit
    )
    save_figure(figure, pdf)
    save_figure(figure, png)
    logger.info(f"sweep {request.name}: {table.stem} is in {table} and {pdf}")


def correlate_hardware(
    request: CorrelateRequest, summary: Path, launches: Path, pdf: Path, png: Path
) -> None:
    result = correlate(request)
    tables.write_summary(summary, result)
    tables.write_pairs(launches, result)
    figure = draw_correlation(result)
    save_figure(figure, pdf)
    save_figure(figure, png)
    logger.info(tables.summary(result))
    for caveat in result.caveats:
        logger.info(f"note: {caveat}")


def draw_figures(request: DrawRequest, exhibits: list[Path]) -> None:
    sheets, sources = [path for path in exhibits if path.suffix == ".csv"], Sources(request)
    for sheet in sheets:
        write_figure(sheet, sources)
    names = ", ".join(sheet.stem for sheet in sheets)
    logger.info(f"{names}: PDF, PNG and CSV in {sheets[0].parent}")

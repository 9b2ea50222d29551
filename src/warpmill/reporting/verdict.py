"""What bounds a run or a part of it, in a sentence."""

from collections import defaultdict
from collections.abc import Mapping

from warpmill.models.bounds import RESOURCES
from warpmill.reporting.text import in_one_unit, percent, quantity

Metrics = Mapping[str, float | None]


def bound_shares(metrics: Metrics) -> dict[str, float]:
    """Of the time, by resource, the largest first. Only the built-in model gives them."""
    shares = {name: x for name in RESOURCES if (x := metrics.get(f"bound_{name}")) is not None}
    return dict(sorted(shares.items(), key=lambda item: -item[1]))


def bound(metrics: Metrics) -> str:
    return next(iter(bound_shares(metrics)), "")


def verdict(metrics: Metrics) -> str:
    if not (shares := bound_shares(metrics)):
        return ""
    first, second, *_ = shares
    figures = defaultdict(float, {name: value or 0 for name, value in metrics.items()})
    sentence = f"bound by {RESOURCES[first].title}: {_evidence(first, figures)}"
    return sentence if shares[first] > 1 / 2 else f"{sentence}; then by {RESOURCES[second].title}"


def host_verdict(metrics: Metrics) -> str:
    """Where a run's kernels, which `verdict` is about, are the smaller part of its elapsed time."""
    of_step = "step_" if metrics.get("step_elapsed_time") else ""
    kernels, elapsed = metrics.get(f"{of_step}time"), metrics.get(f"{of_step}elapsed_time")
    if not (kernels and elapsed and kernels < elapsed / 2):
        return ""
    copies = "copies or other ranks" if metrics.get("communication_time") else "copies"
    return (
        f"kernels take {percent(kernels / elapsed)} of {'a step' if of_step else 'the run'}; "
        f"in the rest, the GPU waits for the host or for {copies}"
    )


def _evidence(resource: str, metrics: Mapping[str, float]) -> str:
    rate, busy = (metrics[f"{resource}_{name}"] for name in ("throughput", "utilisation"))
    # Of the issue slots that had a warp.
    with_warps = max(1 - metrics["slots_idle"], 1e-9)
    match resource:
        case "dram":
            (peak, achieved), unit = in_one_unit([rate / (busy or 1), rate], "GB/s")
            return f"{achieved} of {peak} {unit}"
        case "l2":
            return f"{quantity(rate, 'GB/s')}, with L2 busy for {busy:.0%} of the time"
        case "tensor":
            return f"{quantity(rate, 'GFLOP/s')}, with tensor cores busy for {busy:.0%} of the time"
        case "latency":
            waiting, used = metrics["slots_memory"] / with_warps, metrics["dram_utilisation"]
            return (
                f"schedulers with warps wait for memory {waiting:.0%} of the time, "
                f"at {used:.0%} of DRAM's peak"
            )
        case "sm":
            issued, idle = metrics["slots_issued"], metrics["slots_idle"]
            return f"{issued:.0%} of issue slots are used, and {idle:.0%} have no warp"
    return f"starting launches and their blocks takes {metrics['bound_launch']:.0%} of the time"

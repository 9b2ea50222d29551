"""Between Accel-Sim's options and warpmill's hardware parameters, in both directions."""

import re
from collections.abc import Callable, Mapping
from math import ceil, isfinite
from typing import Any, NamedTuple

from warpmill._core.errors import WarpmillError
from warpmill.simulators.accelsim.fields import fields_of, ignored_fields
from warpmill.simulators.accelsim.options import TRACE_TIMING, Options, defaults_for

_CLOCKS = "-gpgpu_clock_domains"  # of cores, interconnect, L2 and DRAM
_L1, _L2 = "-gpgpu_cache:dl1", "-gpgpu_cache:dl2"
_PIPELINE = "-gpgpu_shader_core_pipeline"
_SIMPLE_DRAM = "-gpgpu_simple_dram_model"
_DRAM_QUEUES = ("-gpgpu_frfcfs_dram_sched_queue_size", "-gpgpu_dram_return_queue_size")
_SCHEDULERS = {"gto": "gto", "lrr": "lrr", "old": "oldest"}
# The numbers of sets that Accel-Sim's hashed indexing policies are written for.
_HASHED_SETS = {"P": (16, 32, 64), "H": (32, 64)}
_WARP = 32
_SECTOR_BYTES = 32
# Accel-Sim's latencies are those of a unit; ours run from issue to a dependent's issue.
_AROUND_PIPE, _AROUND_L1, _AROUND_L2 = 2, 8, 15


class _Reader:
    """Looks options up, and remembers which."""

    def __init__(self, options: Mapping[str, str]) -> None:
        self.options = options
        self.used: list[str] = []

    def text(self, name: str) -> str:
        value = self.options[name]
        self.used.append(name)
        return value

    def number(self, name: str, position: int = 0) -> float:
        number = float(re.split("[:,]", self.text(name))[position])
        if not isfinite(number):
            raise ValueError(name)
        return number

    def count(self, name: str, position: int = 0) -> int:
        return int(self.number(name, position))

    def is_on(self, name: str) -> bool:
        return name in self.options and self.count(name) != 0

    def with_fields(self, name: str, changes: Mapping[int, float]) -> Options:
        parts = re.split("([:,])", self.text(name))
        for position, value in changes.items():
            parts[2 * position] = f"{value:.10g}"
        return {name: "".join(parts)}


class _UnreachableError(Exception):
    """No setting of the options gives a parameter that value."""


def _sms(it: _Reader) -> int:
    return it.count("-gpgpu_n_clusters") * it.count("-gpgpu_n_cores_per_cluster")


def _set_sms(it: _Reader, sms: int) -> Options:
    return {"-gpgpu_n_clusters": str(_parts(sms, it.count("-gpgpu_n_cores_per_cluster")))}


def _set_clock(it: _Reader, mhz: float) -> Options:
    """In the built-in model, too, the interconnect and L2 follow the SMs' clock."""
    factor = mhz / it.number(_CLOCKS)
    return it.with_fields(_CLOCKS, {at: it.number(_CLOCKS, at) * factor for at in range(3)})


def _cache_kb(it: _Reader, name: str) -> float:
    if name == _L1 and it.text(name) == "none":
        return 0
    return it.count(name, 1) * it.count(name, 2) * it.count(name, 3) / 1024


def _carveouts(it: _Reader) -> list[int]:
    if it.is_on("-gpgpu_adaptive_cache_config"):
        return sorted(map(int, it.text("-gpgpu_shmem_option").split(",")))
    return [it.count("-gpgpu_shmem_size") // 1024]


def _set_carveouts(it: _Reader, sizes: list[int]) -> Options:
    if len(sizes) > 1 and not it.is_on("-gpgpu_adaptive_cache_config"):
        raise _UnreachableError("its config has one size of shared memory")
    largest = str(max(sizes) * 1024)
    return {
        "-gpgpu_shmem_option": ",".join(map(str, sorted(sizes))),
        "-gpgpu_shmem_size": largest,
        "-gpgpu_shmem_sizeDefault": largest,
    }


def _l1_and_shared_kb(it: _Reader) -> int:
    if it.is_on("-gpgpu_adaptive_cache_config"):
        return it.count("-gpgpu_unified_l1d_size")
    return round(_cache_kb(it, _L1)) + max(_carveouts(it))


def _set_l1_and_shared_kb(it: _Reader, kb: int) -> Options:
    if it.is_on("-gpgpu_adaptive_cache_config"):
        _parts(kb, _cache_kb(it, _L1))
        return {"-gpgpu_unified_l1d_size": str(kb)}
    way_kb = _cache_kb(it, _L1) / it.count(_L1, 3)
    return it.with_fields(_L1, {3: _parts(kb - max(_carveouts(it)), way_kb)})


def _l2_slices(it: _Reader) -> int:
    return it.count("-gpgpu_n_mem") * it.count("-gpgpu_n_sub_partition_per_mchannel")


def _l2_kb(it: _Reader) -> int:
    return round(_l2_slices(it) * _cache_kb(it, _L2))


def _set_l2_kb(it: _Reader, kb: int) -> Options:
    """By the number of sets, as the built-in model does, or else by the number of ways."""
    before = _l2_slices(it) * _cache_kb(it, _L2)
    sets = it.count(_L2, 1) * kb / before
    indexing = re.split("[:,]", it.text(_L2))[8]
    if sets in _HASHED_SETS.get(indexing, [1 << power for power in range(24)]):
        return it.with_fields(_L2, {1: sets})
    return it.with_fields(_L2, {3: _parts(kb, before / it.count(_L2, 3))})


def _simple_dram_credits(it: _Reader) -> int | None:
    """How many requests a channel may have in flight; None for any number."""
    sizes = [it.count(name) for name in _DRAM_QUEUES]
    if not all(sizes):
        return None
    if it.is_on("-dram_seperate_write_queue_enable"):
        sizes.append(it.count("-dram_write_queue_size"))
    return sum(sizes) + 1


def _simple_dram_gb_per_s(it: _Reader) -> float:
    """That model has no bus. A channel is held back by its rate of requests, or by its credits."""
    # In a cycle it takes at most one request from each of its slices of L2.
    width = min(
        it.count("-gpgpu_simple_dram_clock_multiplier"),
        it.count("-gpgpu_n_sub_partition_per_mchannel"),
    )
    requests_per_us = width * it.number(_CLOCKS, 3)
    if (credits := _simple_dram_credits(it)) and (cycles := it.count("-dram_latency")):
        requests_per_us = min(requests_per_us, credits * it.number(_CLOCKS) / cycles)
    return round(it.count("-gpgpu_n_mem") * requests_per_us * _SECTOR_BYTES / 1000, 3)


def _dram_gb_per_s(it: _Reader) -> float:
    if it.is_on(_SIMPLE_DRAM):
        return _simple_dram_gb_per_s(it)
    chips = it.count("-gpgpu_n_mem") * it.count("-gpgpu_n_mem_per_ctrlr")
    transfers = it.number(_CLOCKS, 3) * it.count("-dram_data_command_freq_ratio")
    return round(chips * it.count("-gpgpu_dram_buswidth") * transfers / 1000, 3)


def _set_dram_gb_per_s(it: _Reader, rate: float) -> Options:
    factor = rate / _dram_gb_per_s(it)
    changes = it.with_fields(_CLOCKS, {3: it.number(_CLOCKS, 3) * factor})
    if it.is_on(_SIMPLE_DRAM) and (credits := _simple_dram_credits(it)):
        sizes = [it.count(name) for name in _DRAM_QUEUES]
        # Rounded first, since the factor comes from a rounded rate.
        total = sum(sizes) + ceil(round(credits * factor, 2)) - credits
        if total < len(sizes):
            raise _UnreachableError("a DRAM queue would have no entry")
        first = max(total * sizes[0] // sum(sizes), 1)
        changes |= dict(zip(_DRAM_QUEUES, map(str, (first, total - first)), strict=True))
    return changes


def _dram_latency_ns(it: _Reader) -> float:
    """The queue before DRAM, then a precharge, an activation and a read."""
    queue = it.count("-dram_latency") / it.number(_CLOCKS)
    if it.is_on(_SIMPLE_DRAM):
        return round(1000 * queue, 1)
    return round(1000 * (queue + _dram_timing(it, "RP", "RCD", "CL") / it.number(_CLOCKS, 3)), 1)


def _dram_timing(it: _Reader, *names: str) -> int:
    """The sum of these fields. The simple model has neither banks nor rows."""
    if it.is_on(_SIMPLE_DRAM):
        return 0
    timing = fields_of("-gpgpu_dram_timing_opt", it.text("-gpgpu_dram_timing_opt"))
    return sum(int(timing.get(name, 0)) for name in names)


def _dram_cycles(name: str) -> Callable[[_Reader], float]:
    """In one of ours, a channel moves a sector."""

    def read(it: _Reader) -> float:
        channel_bytes_per_us = _dram_gb_per_s(it) * 1000 / it.count("-gpgpu_n_mem")
        us = _dram_timing(it, name) / it.number(_CLOCKS, 3)
        return round(us * channel_bytes_per_us / _SECTOR_BYTES, 2)

    return read


def _mshrs(it: _Reader, cache: str) -> int:
    return int(fields_of(cache, it.text(cache))["mshrs"])


def _scheduler(it: _Reader) -> str:
    name = it.text("-gpgpu_scheduler")
    if name not in _SCHEDULERS:
        raise ValueError(name)
    return _SCHEDULERS[name]


def _set_scheduler(_: _Reader, ours: str) -> Options:
    theirs = next((name for name, same in _SCHEDULERS.items() if same == ours), None)
    if theirs is None:
        raise _UnreachableError(f"it has no scheduler {ours}")
    return {"-gpgpu_scheduler": theirs}


def _capability(it: _Reader) -> int:
    major, minor = (it.count(f"-gpgpu_compute_capability_{part}") for part in ("major", "minor"))
    return 10 * major + minor


def _pipe(it: _Reader, unit: str, field: str) -> int:
    """A pipe's `latency` or `initiation` interval. Without a trace.config, that of PTX's ADD."""
    if TRACE_TIMING + unit in it.options:
        cycles = it.count(TRACE_TIMING + unit, ("latency", "initiation").index(field))
    else:
        cycles = it.count(f"-ptx_opcode_{field}_{'fp' if unit == 'sp' else unit}")
    # GPGPU-Sim's dispatch delay treats 0 and 1 alike.
    return cycles or 1


def _lanes(it: _Reader, unit: str) -> float:
    """Of a sub-core. Without units of that kind, the work goes where Accel-Sim sends it."""
    stand_in = {"int": "sp", "dp": "sfu"}.get(unit, unit)
    units = it.count(f"-gpgpu_num_{unit}_units") or it.count(f"-gpgpu_num_{stand_in}_units")
    share = units / it.count("-gpgpu_num_sched_per_core")
    return min(_WARP * share / _pipe(it, unit, "initiation"), _WARP)


def _tensor_fma_per_cycle(it: _Reader) -> int:
    """From the multiply-adds of that generation's largest FP16 instruction."""
    if TRACE_TIMING + "spec_op_3" not in it.options:
        return 16**3 // _pipe(it, "tensor", "initiation")  # PTX's wmma
    capability = _capability(it)
    work = 2048 if capability >= 80 else 1024 if capability >= 75 else 256
    return work // _pipe(it, "spec_op_3", "initiation")


def _parts(size: float, part: float) -> int:
    if size < part or size % part:
        raise _UnreachableError(f"its config allows only steps of {part:g}")
    return int(size // part)


class _Translation(NamedTuple):
    read: Callable[[_Reader], Any]
    write: Callable[[_Reader, Any], Options] | None = None


def _same_as(name: str) -> _Translation:
    return _Translation(lambda it: it.count(name), lambda _, value: {name: str(value)})


_TRANSLATIONS = {
    "compute_capability": _Translation(_capability),
    "clock_mhz": _Translation(lambda it: it.number(_CLOCKS), _set_clock),
    "sms": _Translation(_sms, _set_sms),
    "launch_cycles": _same_as("-gpgpu_kernel_launch_latency"),
    "max_warps_per_sm": _Translation(
        lambda it: it.count(_PIPELINE) // _WARP,
        lambda it, warps: it.with_fields(_PIPELINE, {0: warps * _WARP}),
    ),
    "max_blocks_per_sm": _same_as("-gpgpu_shader_cta"),
    "registers_per_sm": _same_as("-gpgpu_shader_registers"),
    "shared_carveouts_kb": _Translation(_carveouts, _set_carveouts),
    "l1_and_shared_kb": _Translation(_l1_and_shared_kb, _set_l1_and_shared_kb),
    "subcores_per_sm": _Translation(lambda it: it.count("-gpgpu_num_sched_per_core")),
    "warp_scheduler": _Translation(_scheduler, _set_scheduler),
    "fp32_lanes": _Translation(lambda it: round(_lanes(it, "sp"))),
    "int_lanes": _Translation(lambda it: round(_lanes(it, "int"))),
    "fp64_lanes": _Translation(lambda it: _lanes(it, "dp")),
    "sfu_lanes": _Translation(lambda it: round(_lanes(it, "sfu"))),
    "tensor_fma_per_cycle": _Translation(_tensor_fma_per_cycle),
    "alu_latency": _Translation(lambda it: _pipe(it, "sp", "latency") + _AROUND_PIPE),
    "fp64_latency": _Translation(lambda it: _pipe(it, "dp", "latency") + _AROUND_PIPE),
    "sfu_latency": _Translation(lambda it: _pipe(it, "sfu", "latency") + _AROUND_PIPE),
    "shared_latency": _same_as("-gpgpu_smem_latency"),
    "l1_latency": _Translation(lambda it: it.count("-gpgpu_l1_latency") + _AROUND_L1),
    "l1_miss_registers": _Translation(lambda it: _mshrs(it, _L1)),
    "l2_kb": _Translation(_l2_kb, _set_l2_kb),
    "l2_ways": _Translation(lambda it: it.count(_L2, 3)),
    "l2_slices": _Translation(_l2_slices),
    "l2_miss_registers": _Translation(
        lambda it: _mshrs(it, _L2) * it.count("-gpgpu_n_sub_partition_per_mchannel")
    ),
    "l2_latency": _Translation(
        lambda it: it.count("-gpgpu_l1_latency") + it.count("-gpgpu_l2_rop_latency") + _AROUND_L2
    ),
    "dram_gb_per_s": _Translation(_dram_gb_per_s, _set_dram_gb_per_s),
    "dram_channels": _Translation(lambda it: it.count("-gpgpu_n_mem")),
    "dram_latency_ns": _Translation(_dram_latency_ns),
    "dram_banks": _Translation(lambda it: _dram_timing(it, "nbk") or 1),
    "dram_row_cycles": _Translation(_dram_cycles("RC")),
    "dram_activation_cycles": _Translation(_dram_cycles("RRD")),
    "dram_write_activation_cycles": _Translation(_dram_cycles("RRD")),
    "dram_row_open_ns": _Translation(
        lambda it: round(1000 * _dram_timing(it, "RP", "RCD") / it.number(_CLOCKS, 3), 1)
    ),
}
SETTABLE = tuple(name for name, translation in _TRANSLATIONS.items() if translation.write)


class Reading(NamedTuple):
    parameters: dict[str, Any]  # those that the options give
    ignored: list[str]  # options that no parameter depends on, and such fields of the others
    unreadable: list[str]  # options whose values make no sense as parameters


def read_hardware(options: Mapping[str, str]) -> Reading:
    """What `options` leave out has GPGPU-Sim's default."""
    complete = {**defaults_for(options), **options}
    parameters, used, unreadable = {}, set(), []
    for parameter, translation in _TRANSLATIONS.items():
        reader = _Reader(complete)
        try:
            parameters[parameter] = translation.read(reader)
            used.update(reader.used)
        except KeyError:
            continue
        except (ValueError, IndexError, ZeroDivisionError):
            unreadable.append(reader.used[-1])
    ignored = (ignored_fields(name, complete) if name in used else name for name in options)
    return Reading(parameters, [*filter(None, ignored)], unreadable)


def options_behind(parameter: str, options: Mapping[str, str]) -> set[str]:
    """Those that a parameter of `read_hardware` depends on, whether they are stated or not."""
    reader = _Reader({**defaults_for(options), **options})
    _TRANSLATIONS[parameter].read(reader)
    return set(reader.used)


def with_parameters(options: Mapping[str, str], wanted: Mapping[str, Any], source: str) -> Options:
    """Options that describe the same GPU but for `wanted`, which `source` asks for."""
    changed = dict(options)
    # In the table's order, since one parameter's options may depend on an earlier one's.
    order = list(_TRANSLATIONS)
    for parameter in sorted(wanted, key=lambda name: order.index(name) if name in order else -1):
        value = wanted[parameter]
        if read_hardware(changed).parameters.get(parameter) == value:
            continue
        refusal = f"{source}: Accel-Sim cannot honour {parameter}: {value}"
        write = _TRANSLATIONS[parameter].write if parameter in _TRANSLATIONS else None
        if write is None:
            raise WarpmillError(
                f"{refusal}; set its own options under 'options', or one of {', '.join(SETTABLE)}"
            )
        try:
            changed |= write(_Reader(defaults_for(changed) | changed), value)
        except _UnreachableError as error:
            raise WarpmillError(f"{refusal}; {error}") from error
        except (KeyError, ValueError, IndexError, ZeroDivisionError) as error:
            raise WarpmillError(f"{refusal}; its config does not state what to change") from error
    return changed

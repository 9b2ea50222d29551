"""The presets' peak rates against their data sheets, and Blackwell's products."""

import pytest

from timing.handmade import HEAP, SMALL_GPU, USE, make_trace, sass, simulate
from warpmill.study.gpus import load_gpu, preset_of_product
from warpmill.timing.engine import run
from warpmill.timing.occupancy import Unsupported
from warpmill.timing.opcodes import known_class

NOP = sass("NOP")


def mma(opcode):
    return sass(f"{opcode} R16, R0, R8, RZ")


def tcgen05(opcode="UTCHMMA", rows=128, columns=256, bits=0, a="gdesc[UR8]"):
    line = f"{opcode} {a}, gdesc[UR12], tmem[UR6], tmem[UR4], idesc[UR5], UPT"
    return sass(line, mask=1, UR5=rows // 16 << 24 | columns // 8 << 17 | bits)


@pytest.mark.parametrize(
    ("name", "step", "tflops"),
    [
        ("A100", mma("HMMA.16816.F32"), 312),
        ("A100", mma("DMMA.884"), 19.5),
        ("RTX4090", mma("HMMA.16816.F16"), 330.3),
        ("RTX4090", mma("HMMA.16816.F32.BF16"), 165.2),
        ("RTX4090", mma("HMMA.SP.16832.F32"), 330.3),
        ("RTX4090", mma("HMMA.1688.F32.TF32"), 82.6),
        ("RTX4090", mma("QMMA.16832.F16.E4M3.E4M3"), 660.6),
        ("RTX4090", mma("QMMA.16832.F32.E4M3.E4M3"), 330.3),
        ("RTX4090", mma("IMMA.16832.S8.S8"), 660.6),
        ("RTX4090", mma("IMMA.16864.S4.S4"), 1321.2),
        ("RTX4090", mma("FFMA"), 82.6),
        ("RTX4090", mma("DFMA"), 1.29),
        ("RTX5090", mma("HMMA.16816.F16"), 419),
        ("RTX5090", mma("HMMA.16816.F32"), 209.5),
        ("RTX5090", mma("QMMA.16832.F16.E4M3.E4M3"), 838),
        ("RTX5090", mma("OMMA.SF.16864.F32.E2M1.E2M1.UE4M3.4X"), 1676),
        ("RTX5090", mma("FFMA"), 104.8),
        ("B200", tcgen05(), 2250),
        ("B200", tcgen05(bits=1 << 2, a="tmem[UR7]"), 4500),
        ("B200", tcgen05(bits=2 << 7), 1125),
        ("B200", tcgen05("UTCQMMA"), 4500),
        ("B200", tcgen05("UTCIMMA"), 4500),
        ("B200", tcgen05("UTCOMMA.4X"), 9000),
        ("B200", mma("FFMA2"), 75),
        ("B200", mma("DFMA"), 37.5),
    ],
    ids=lambda value: getattr(getattr(value, "instruction", None), "opcode", value),
)
def test_arithmetic_peaks_at_the_data_sheets_rate(name, step, tflops):
    """One SM runs, and its rate is what a second batch of instructions adds."""
    gpu = load_gpu(name).parameters
    small = gpu.changed(sms=1, l2_kb=1024, instruction_miss_cycles=0)
    step = step._replace(instruction=step.instruction._replace(pc=0))
    first, both = (run(make_trace([step] * count, warps=4), small) for count in (100, 200))
    flops = sum(both.counters[each] / 2 for each in ("tensor_flops", "vector_flops"))
    assert flops * gpu.sms / (both.ns - first.ns) / 1000 == pytest.approx(tflops, rel=0.01)


@pytest.mark.parametrize(("name", "peak"), [("RTX4090", 1008), ("RTX5090", 1792), ("B200", 7700)])
@pytest.mark.slow
def test_streaming_comes_close_to_the_data_sheets_bandwidth(name, peak):
    gpu = load_gpu(name).parameters

    load = sass("LDG.E.128 R0, [R8]", (0, 16), pc=0)

    def steps(block, warp):
        first = HEAP + (block * 8 + warp) * 64 * 512
        return [*(load._replace(words=[16, first + 512 * turn]) for turn in range(64)), USE]

    done = run(make_trace(steps, blocks=gpu.sms, warps=8), gpu)
    assert 0.75 * peak < 32 * done.counters["dram_read_sectors"] / done.ns < peak


@pytest.mark.parametrize(
    ("product", "name"),
    [
        ("NVIDIA GeForce RTX 4090", "SM89_RTX4090"),
        ("NVIDIA GeForce RTX 5090", "SM120_RTX5090"),
        ("NVIDIA B200", "SM100_B200"),
    ],
)
def test_a_card_has_its_preset_which_claims_no_error(product, name):
    gpu = preset_of_product(product)
    assert (gpu.name, gpu.model_error) == (name, None)


@pytest.mark.parametrize(
    ("step", "cycles"),
    [
        (tcgen05(), 128),
        (tcgen05(rows=64), 128),
        (tcgen05("UTCHMMA.2CTA", rows=256), 128),
        (tcgen05(columns=64), (128 + 64) * 32 // 128),
        (tcgen05(columns=64, a="tmem[UR7]"), 32),
    ],
    ids=["whole", "half idle", "pair", "bound by shared memory", "A in tensor memory"],
)
def test_an_sms_warps_share_its_tensor_cores(step, cycles):
    assert simulate([step] * 5, warps=2, warpgroup_fma_per_cycle=1024).cycles == 10 * cycles


@pytest.mark.parametrize(
    ("commit", "arrivals"),
    [
        (sass("UTCBAR [UR4], URZ", UR4=0x408), 1),
        (sass("UTCBAR.MULTICAST [UR4], URZ, UR9", UR4=0x408, UR9=0b101), 2),
    ],
)
def test_a_commit_arrives_when_the_products_of_any_shape_are_done(commit, arrivals):
    set_up = sass("SYNCS.EXCH.64 URZ, [UR8], UR4", (0x408, 0), UR4=0x100000 - arrivals << 1, UR5=0)
    wait = sass("SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [UR8], RZ", (0x408, 0))
    products = [tcgen05(columns=columns) for columns in (256, 128)]
    products = [each._replace(instruction=each.instruction._replace(pc=16)) for each in products]
    done = simulate([set_up, *products, commit, *[NOP] * 99, wait, NOP], warpgroup_queue=2)
    latencies = SMALL_GPU.tensor_latency + SMALL_GPU.barrier_latency
    assert (done.cycles, done.counters["forced_releases"]) == (1 + 256 + 128 + latencies + 1, 0)


def test_what_nvcc_makes_for_ada_and_blackwell_is_known():
    """These were in its SASS for sm_89, sm_100a and sm_120a, beside the older opcodes."""
    opcodes = (
        "CREDUX FADD2 FFMA2 FHADD FHFMA FMNMX3 FMUL2 LDCU LDTM OMMA QMMA STTM UGETNEXTWORKID "
        "UMEMSETS UTCATOMSWS UTCBAR UTCCP UTCHMMA UTCIMMA UTCOMMA UTCQMMA UTCSHIFT UVIRTCOUNT"
    )
    assert [opcode for opcode in opcodes.split() if not known_class(opcode)] == []


def test_a_product_without_its_descriptor_is_refused():
    with pytest.raises(Unsupported, match="UTCHMMA has its shape in a descriptor"):
        simulate([sass("UTCHMMA UR8, UR10", plain=0)])

"""A stand-in for a program under Accel-Sim's or MacSim's tracer: it writes what those would.

launches.json has the launches, each with its launch call, and the faults to show. The tracer is
told by the words in the file that CUDA_INJECTION64_PATH names.
"""

import json
import lzma
import os
import struct
import sys
import time
from pathlib import Path

ENV = os.environ


def counted(missed):
    calls = [] if "taught" in TOOL else missed
    return [each for each in SCRIPT["launches"] if not any(c in each["call"] for c in calls)]


def warps(launch):
    return [(block, warp) for block in range(launch["blocks"]) for warp in range(2)]


def fault_at(number):
    if FAULTS.get("crash_at") == number:
        os.abort()
    if FAULTS.get("hang_at") == number:
        time.sleep(60)


def raw_text(number, launch):
    header = {
        "kernel name": launch["mangled"],
        "kernel id": number,
        "grid dim": f"({launch['blocks']},1,1)",
        "block dim": "(64,1,1)",
        "shmem": 0,
        "nregs": 16,
        "binary version": FAULTS.get("binary_version", 70),
        "cuda stream id": 0,
        "shmem base_addr": "0x00007f0100000000",
        "local mem base_addr": "0x00007f0200000000",
        "nvbit version": "1.7",
        "accelsim tracer version": 5,
        "enable lineinfo": 0,
    }
    text = (
        "".join(f"-{key} = {value}\n" for key, value in header.items())
        + "\n#traces format = PC\n\n"
    )
    for block, warp in warps(launch):
        address = hex((launch["mark"] << 20) + 128 * (2 * block + warp))
        for body in (
            f"0000 ffffffff 1 R2 LDG.E 1 R4 4 1 {address} 4 0",
            "0010 0000ffff 1 R3 IADD3 1 R2 0 0",
            "0020 ffffffff 0 EXIT 0 0 0",
        ):
            text += f"{block} 0 0 {warp} {body} \n"
    return text


def accelsim():
    folder = Path(ENV["TRACES_FOLDER"])
    if "DYNAMIC_KERNEL_RANGE" in TOOL:
        folder, context, table = folder / "traces", "-ctx_0xab", "stats_ctx_0xab"
        launches = counted(["Graph"])
        items = [item.split("-") for item in ENV["DYNAMIC_KERNEL_RANGE"].split()]
        ranges = [(int(item[0]), int(item[-1])) for item in items] or [(0, 0)]
    else:
        context, table, launches = "", "stats.csv", counted(["Graph", "KernelEx", "Cooperative"])
        ranges = [tuple(int(ENV[f"DYNAMIC_KERNEL_LIMIT_{end}"]) for end in ("START", "END"))]
    folder.mkdir(exist_ok=True)
    if ENV.get("SPINLOCK_HANDLING_MODE"):
        assert (folder.parent / "spinlock_detection/phases").read_text() == "01"
    packs = ENV["TRACE_FILE_COMPRESS"] == "1" and "plain" not in TOOL
    with (folder / table).open("w", buffering=1) as rows:
        for number, launch in enumerate(launches, 1):
            if ENV["TERMINATE_UPON_LIMIT"] == "1" and number > max(last for _, last in ranges):
                return
            name = f"kernel-{number}{context}.trace" + (".xz" if packs else "")
            blocks = launch["blocks"]
            rows.write(f"{name}, {launch['mangled']}, {blocks}, 1, 1, {blocks}, 64, 1, 1, 64, ")
            rows.flush()
            fault_at(number)
            if launch["call"] == "captured":
                continue
            lines = 0
            if any(first <= number <= (last or number) for first, last in ranges):
                text, lines = raw_text(number, launch).encode(), 3 * len(warps(launch))
                content = lzma.compress(text) if packs else text
                (folder / name).write_bytes(content[: -40 if FAULTS.get("cut") == number else None])
                note(launch)
            rows.write(f"{lines},{lines}\n")


def record(opcode, pc, is_load=False, address=0, further=False, mask=0xFFFFFFFF):
    registers = (1, 1, 2, 0, 0, 0, 2, 0, 0, 0)
    fields = (opcode, further, is_load, 0, *registers, 16, mask, 0, pc, pc + 16, address, 4)
    return struct.pack("<6B8HBxIIQQQB7x", *fields)


def macsim():
    folder = Path(ENV["TRACE_PATH"])
    clusters = Path(ENV["SAMPLED_KERNEL_INFO"]).read_text().splitlines()[2:]
    chosen = {int(word) for line in clusters for word in line.split()[2:]}
    lists = {}
    for number, launch in enumerate(counted(["Graph", "Cooperative"])):
        with (folder / "kernel_names.txt").open("a") as names:
            names.write(
                f"Kernel{number} name: {launch['demangled']}\n  Grid size: ({launch['blocks']}, 1, "
                "1), Block size: (64, 1, 1), maxBlockPerCore: 2, # of regs: 0\n"
            )
        fault_at(number)
        if chosen and number not in chosen:
            continue
        kernel = folder / f"Kernel{number}"
        kernel.mkdir()
        (kernel / "trace.txt").write_text("nvbit\n14\n2\n")
        lists[kernel] = {}
        for block, warp in warps(launch):
            address = (launch["mark"] << 20) + 256 * (2 * block + warp)
            records = [
                record(73, 0x1000, True, address),
                record(73, 0x1000, True, address + 128, further=True),
                *(record(FAULTS.get("opcode", 32), 0x1010, mask=0xFFFF),) * launch.get("adds", 1),
                record(139, 0x1020),
            ]
            content = b"".join(records)[: -64 if FAULTS.get("cut") == number else None]
            (kernel / f"bin_trace_{65536 * block + warp}.raw").write_bytes(content)
            lists[kernel][65536 * block + warp] = len(records)
        note(launch)
    for kernel, lengths in lists.items():
        with (kernel / "trace.txt").open("a") as listed:
            listed.write(f"{len(lengths)}\n" + "".join(f"{warp} 0\n" for warp in lengths))
        (kernel / "trace_info.txt").write_text("".join(f"{w} {n}\n" for w, n in lengths.items()))
    fault_at("exit")


def note(launch):
    with Path(sys.argv[1]).with_name("traced").open("a") as traced:
        traced.write(f"{launch['mark']}\n")


def find_spin_loops():
    folder = Path(ENV["TRACES_FOLDER"], "spinlock_detection")
    folder.mkdir(exist_ok=True)
    with (folder / "phases").open("a") as phases:
        phases.write(ENV["SPINLOCK_PHASE"])
    print("looking at", ENV["DYNAMIC_KERNEL_RANGE"])


if __name__ == "__main__":
    SCRIPT = json.loads(Path(sys.argv[1]).read_text())
    FAULTS = SCRIPT["faults"]
    TOOL = Path(ENV["CUDA_INJECTION64_PATH"]).read_text()
    if "SPINLOCK_PHASE" in TOOL:
        find_spin_loops()
    elif not FAULTS.get("not_loaded"):
        (macsim if "SAMPLED_KERNEL_INFO" in TOOL else accelsim)()

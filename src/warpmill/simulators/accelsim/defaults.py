"""What GPGPU-Sim and Accel-Sim take for an option that a config leaves out.

The values are those of `option_parser_register` in gpu-sim.cc, cuda-sim.cc and trace_driven.cc.
Only options that a hardware parameter depends on are here.
"""

from collections.abc import Mapping

from warpmill.simulators.accelsim.options import Options

TRACE_TIMING = "-trace_opcode_latency_initiation_"

_OUTLINE = {
    "-gpgpu_n_clusters": "10",
    "-gpgpu_n_cores_per_cluster": "3",
    "-gpgpu_clock_domains": "500.0:2000.0:2000.0:2000.0",
}
_GPGPUSIM = {
    **_OUTLINE,
    "-gpgpu_compute_capability_major": "7",
    "-gpgpu_compute_capability_minor": "0",
    "-gpgpu_kernel_launch_latency": "0",
    "-gpgpu_shader_core_pipeline": "1024:32",
    "-gpgpu_shader_cta": "32",
    "-gpgpu_shader_registers": "8192",
    "-gpgpu_num_sched_per_core": "1",
    "-gpgpu_scheduler": "gto",
    "-gpgpu_num_sp_units": "1",
    "-gpgpu_num_sfu_units": "1",
    "-gpgpu_num_dp_units": "0",
    "-gpgpu_num_int_units": "0",
    "-ptx_opcode_latency_int": "1,1,19,25,145,32",
    "-ptx_opcode_latency_fp": "1,1,1,1,30",
    "-ptx_opcode_latency_dp": "8,8,8,8,335",
    "-ptx_opcode_latency_sfu": "8",
    "-ptx_opcode_initiation_int": "1,1,4,4,32,4",
    "-ptx_opcode_initiation_fp": "1,1,1,1,5",
    "-ptx_opcode_initiation_dp": "8,8,8,8,130",
    "-ptx_opcode_initiation_sfu": "8",
    "-ptx_opcode_initiation_tensor": "64",
    "-gpgpu_adaptive_cache_config": "0",
    "-gpgpu_unified_l1d_size": "0",
    "-gpgpu_shmem_option": "0",
    "-gpgpu_shmem_size": "16384",
    "-gpgpu_smem_latency": "3",
    "-gpgpu_cache:dl1": "none",
    "-gpgpu_l1_latency": "1",
    # GPGPU-Sim still spells this one in the form of version 3, without the kind and the indexing.
    "-gpgpu_cache:dl2": "N:64:128:8,L:B:m:N:L,A:16:4,4",
    "-gpgpu_l2_rop_latency": "85",
    "-gpgpu_n_mem": "8",
    "-gpgpu_n_sub_partition_per_mchannel": "1",
    "-gpgpu_n_mem_per_ctrlr": "1",
    "-gpgpu_dram_buswidth": "4",
    "-dram_data_command_freq_ratio": "2",
    "-dram_latency": "30",
    "-gpgpu_dram_timing_opt": "4:2:8:12:21:13:34:9:4:5:13:1:0:0",
    "-gpgpu_frfcfs_dram_sched_queue_size": "0",
    "-gpgpu_dram_return_queue_size": "0",
    "-dram_write_queue_size": "32:28:16",
    # Builds from before this option take one request a cycle.
    "-gpgpu_simple_dram_clock_multiplier": "1",
}
_ACCELSIM = {
    **{TRACE_TIMING + unit: "4,1" for unit in ("int", "sp", "dp", "sfu")},
    TRACE_TIMING + "spec_op_3": "4,4",
}


def defaults_for(options: Mapping[str, str]) -> Options:
    """None for text that does not even outline a GPU; Accel-Sim's only with a trace.config."""
    if not _OUTLINE.keys() & options.keys():
        return {}
    is_traced = any(name.startswith(TRACE_TIMING) for name in options)
    return _GPGPUSIM | (_ACCELSIM if is_traced else {})

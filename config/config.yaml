# docs/configuration.md has every key and its default. Values in comments here are examples.
# Any key can be set for one run: snakemake --config sampling='{error: 0.02}'

# `snakemake` with no target simulates each of these workloads on each of these GPUs.
# A workload is <app> or <app>@<variant>; <app>@* is the app and all its variants.
workloads: [torch_mm@*, heat]
gpus: [SM7_QV100, SM90_H100]

# Grids of GPUs, each compared with a baseline. `snakemake sweeps` runs all.
sweeps:
  sms:
    workloads: [heat, cnn_train]
    baseline: SM90_H100
    parameters: {sms: [16, 32, 64]}

# `snakemake figures` redraws the STEM+ROOT paper's evaluation on these.
figures:
  workloads: # one list, or a list for each group that is to have its own mean
    CUDA: [bfs, gaussian, multigrid]
    PyTorch: [cnn_train, transformer_decode]

sampling:
  # error: 0.02  # the wanted half-width of the interval of cycles, as a fraction

# `snakemake hardware` measures the workloads on a real GPU, and `snakemake correlate` compares
# each GPU's simulations with that.
hardware:
  # metrics: [cycles, dram__bytes.sum]
  # repeats: 3

# Accel-Sim's suites, whose names can then stand under `workloads`.
suites:
  # definitions: [~/accel-sim-framework]
  # traces: [~/hw_run]

# Your site, for `snakemake --profile profiles/slurm`.
cluster:
  # account: my_lab
  # gpu_partition: gpu

tools:
  # An unpacked NVBit release. With it, programs are profiled and traced on this machine's GPU
  # or the cluster's; without it, apps are served from their recordings.
  # nvbit: ~/nvbit_release_x86_64

  # Checkouts of other simulators that you have built.
  # accelsim: ~/accel-sim-framework
  # macsim: ~/macsim
  # gpgpusim: ~/gpgpu-sim_distribution

  # Only for tools that are not on PATH or in the usual places.
  # nsys: /opt/nvidia/nsight-systems/2025.3.1/bin/nsys
  # cuda: /usr/local/cuda-13.0

# Any key can be set for one run: snakemake --config sampling='{error: 0.02}'
# Values in comments are the defaults, or examples where there is none.

# `snakemake` with no target simulates each of these workloads on each of these GPUs.
# A workload is <app> or <app>@<variant>; <app>@* is the app and all its variants.
workloads: [torch_mm@*, heat]
gpus: [SM7_QV100, SM90_H100]

# Grids of GPUs, each compared with a baseline. `snakemake sweeps` runs all. See docs/gpus.md.
sweeps:
  sms:
    workloads: [heat, cnn_train]
    baseline: SM90_H100
    parameters: {sms: [16, 32, 64]}

# `snakemake figures` redraws the STEM+ROOT paper's evaluation on these. See docs/sampling.md.
figures:
  workloads: # one list, or a list for each group that is to have its own mean
    CUDA: [bfs, gaussian, multigrid]
    PyTorch: [cnn_train, transformer_decode]
  # simulated: [bfs]  # those simulated in full, five times each; all of them if not given
  # gpu: SM90_H100-sms_46-l2_kb_4096  # the baseline of the five configurations
  # repeats: 10       # seeds for each method

# `snakemake hardware` measures the workloads on a real GPU, and `snakemake correlate` compares
# each GPU's simulations with that. See docs/hardware.md.
hardware:
  # profiler: ncu           # or nsys, or nvprof
  # metrics: [correlation]  # the sets cycles, correlation and full, and any metrics by name
  # repeats: 1
  # launches: sampled       # or all
  # limit: 1000             # only so many launches; by default no limit
  # spare_launches: 0       # others that a run of ncu may profile, to need fewer runs
  # caches: cold            # ncu flushes them; or warm
  # device: 0               # by default any of `devices`
  # time_limit: 3600        # seconds for each repeat
  # live: false             # measure here even though the launches come from a recording

# Accel-Sim's suites, whose names can then stand under `workloads`. See docs/moving-in.md.
suites:
  # definitions: []  # define-*.yml files, or folders of them, besides those in apps/
  # traces: []       # hw_run trees, whose traces serve in place of a GPU

# Another simulator's tracer in place of warpmill's. Programs then run on a GPU, as with
# tools.nvbit. See docs/simulators.md.
# tracer: builtin     # or accelsim, or macsim

# For GPUs whose overlays do not say otherwise. See docs/gpus.md.
# simulator: builtin  # or accelsim, macsim or gpgpusim
# cache_start: history  # or cold, warm or sequence; outside simulators start cold

# An app.yaml may have its own section. docs/sampling.md has the methods and their options.
sampling:
  # method: ratio
  # error: 0.05       # wanted half-width of the interval of cycles, as a fraction
  # confidence: 0.95
  # seed: 1
  # reserve: 3        # launches traced for later rounds, as a multiple of the first round

# Estimate even if some sampled launches have no trace or no result.
# stats.csv then gives their share of the time as missing_time_share.
# allow_partial: false

tracing:
  # block_limit: 20000  # thread blocks traced of a launch; a larger one is extrapolated
  # check_disk: true    # refuse to start when the records are not expected to fit

simulation:
  # shards: 4           # jobs that share each round of simulations
  # memory_mb: 4096     # for one process of an outside simulator, unless the app states its own

# Figures that your own build of Accel-Sim prints. See docs/simulators.md.
statistics:
  # prefetches: {pattern: 'prefetches issued: (\d+)'}

# The GPUs of this machine that programs run on, as CUDA numbers them: a job on each at once.
# devices: [0]

# Your site, for `snakemake --profile profiles/slurm`. See docs/cluster.md.
cluster:
  # account: my_lab
  # cpu_partition: cpu        # the cluster's default partition, if not given
  # gpu_partition: gpu
  # gpu_model: h100           # as in sbatch --gpus=h100:1, where a partition has several kinds
  # gpu_job_memory_mb: 32000  # host memory of a job that runs the program
  # max_minutes: 2880         # no job asks for more time

time_limits: # seconds
  # build: 3600
  # profile: 3600       # also for exporting the profile
  # trace: 14400        # also for collecting counters and basic-block vectors
  # simulate: 86400     # for one launch in an outside simulator

tools:
  # An unpacked NVBit release. With it, programs are profiled and traced on this machine's GPU
  # or the cluster's; without it, apps are served from their recordings.
  # nvbit: ~/nvbit_release_x86_64

  # A checkout of Accel-Sim that you have built.
  # accelsim: ~/accel-sim-framework
  # A checkout of MacSim that you have built.
  # macsim: ~/macsim
  # Their tracers, if those are not built inside the checkouts.
  # accelsim_tracer: ~/tracer_tool
  # macsim_tracer: ~/Macsim_tracer

  # A checkout of GPGPU-Sim that you have built. See docs/simulators.md.
  # gpgpusim: ~/gpgpu-sim_distribution
  # The toolkit that it was built with, if not $CUDA_INSTALL_PATH or the usual one.
  # gpgpusim_cuda: /usr/local/cuda-11.8

  # Only for tools that are not on PATH or in the usual places.
  # nsys: /opt/nvidia/nsight-systems/2025.3.1/bin/nsys
  # ncu: /opt/nvidia/nsight-compute/2025.3.1/ncu
  # nvprof: /usr/local/cuda-11.8/bin/nvprof
  # cuda: /usr/local/cuda-13.0   # has bin/nvcc, bin/nvdisasm and bin/cuobjdump

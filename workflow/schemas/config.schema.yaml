# Made from warpmill.models.config.Config by `make reference`.
$schema: https://json-schema.org/draft/2020-12/schema
type: object
properties:
  workloads:
    type: array
    items: {type: string}
    default: []
    description: What `snakemake` simulates with no target.
  gpus:
    type: array
    items: {type: string}
    default: []
    description: The GPUs that it simulates them on.
  tracer:
    enum: [builtin, accelsim, macsim]
    type: string
    default: builtin
    description: Whose tracer runs.
  simulator: {type: string, default: builtin, description: For GPUs that name none.}
  cache_start:
    enum: [history, cold, warm, sequence]
    type: string
    description: For GPUs that name none; by default the simulator's own.
  allow_partial: {type: boolean, default: false, description: Estimate even if some launches have no result.}
  devices:
    type: array
    items: {type: string, minLength: 1}
    default: []
    description: This machine's GPUs that programs may run on.
  sampling: {$ref: '#/$defs/Sampling'}
  tracing: {$ref: '#/$defs/Tracing'}
  simulation: {$ref: '#/$defs/Simulation'}
  statistics:
    type: object
    additionalProperties: {$ref: '#/$defs/PrintedStatistic'}
    default: {}
  sweeps:
    type: object
    additionalProperties: {$ref: '#/$defs/Sweep'}
    default: {}
  hardware: {$ref: '#/$defs/Hardware'}
  figures: {$ref: '#/$defs/Figures'}
  suites: {$ref: '#/$defs/Suites'}
  cluster: {$ref: '#/$defs/Cluster'}
  time_limits: {$ref: '#/$defs/TimeLimits'}
  tools: {$ref: '#/$defs/Tools'}
title: Config
additionalProperties: false
$defs:
  Sampling:
    type: object
    properties:
      method: {type: string, default: ratio, description: How launches are chosen.}
      error: {type: number, minimum: 1.0e-12, exclusiveMaximum: 1, default: 0.05, description: The interval's
          wanted half-width; 0.05 means 5%.}
      confidence: {type: number, maximum: 0.999999999999, minimum: 1.0e-12, default: 0.95, description: 'The
          level of every interval, as a fraction.'}
      seed: {type: integer, minimum: 0, default: 1, description: The same seed gives the same plan.}
      reserve: {type: number, minimum: 0, default: 3.0, description: 'Launches traced for later rounds,
          as a multiple of the first.'}
      budget_ns: {type: number, minimum: 1.0e-12, description: 'For `ratio`: the most profiled time to
          simulate.'}
      budget_bytes: {type: number, minimum: 1.0e-12, description: 'For `ratio`: the most bytes of traces.'}
      fraction: {type: number, maximum: 1, minimum: 1.0e-12, default: 0.001, description: 'For `random`:
          the share drawn.'}
      threshold: {type: integer, minimum: 1, default: 50, description: 'For `threshold`: a cluster''s
          most draws.'}
      min_n: {type: integer, minimum: 1, default: 30, description: 'For `threshold`: a cluster''s fewest
          draws.'}
      max_clusters: {type: integer, minimum: 1, default: 20, description: 'For `pka`: the most clusters.'}
      distance: {type: number, minimum: 1.0e-12, exclusiveMaximum: 1, default: 0.05, description: 'For
          `photon`: how far alike vectors may differ.'}
    title: Sampling
    additionalProperties: false
  Tracing:
    type: object
    properties:
      block_limit: {type: integer, minimum: 1, default: 20000, description: The most blocks traced of
          a launch.}
      check_disk: {type: boolean, default: true, description: Refuse to start if the records would not
          fit.}
    title: Tracing
    additionalProperties: false
  Simulation:
    type: object
    properties:
      shards: {type: integer, maximum: 1024, minimum: 1, default: 4, description: 'Cores for a result
          of the built-in model; otherwise, jobs for each round.'}
      memory_mb: {type: integer, minimum: 1, default: 4096, description: For one process of an outside
          simulator.}
    title: Simulation
    additionalProperties: false
  PrintedStatistic:
    type: object
    properties:
      pattern: {type: string, description: A regular expression with one group.}
      kind:
        enum: [running_total, count, value]
        type: string
        default: running_total
        description: What the printed number is.
    required: [pattern]
    title: PrintedStatistic
    description: A figure that the user's own build of a simulator prints.
    additionalProperties: false
  Sweep:
    type: object
    properties:
      baseline: {type: string, description: The GPU that the others are compared with.}
      workloads:
        type: array
        items: {type: string}
        minLength: 1
        description: By default the config's.
      gpus:
        type: array
        items: {type: string}
        minLength: 1
        description: GPUs to start from, in place of the baseline.
      overlays:
        anyOf:
        - type: array
          items: {type: string}
        - type: object
          additionalProperties:
            type: array
            items: {type: string}
        default: {}
        description: A list of overlays, or a list for each named axis.
      parameters:
        type: object
        additionalProperties:
          type: array
          items: {type: string}
          minLength: 1
        default: {}
        description: Values for each parameter.
      scale:
        type: object
        additionalProperties:
          type: array
          items: {type: number, exclusiveMinimum: 0}
          minLength: 1
        default: {}
        description: Factors for each parameter.
    required: [baseline]
    title: Sweep
    additionalProperties: false
  Hardware:
    type: object
    properties:
      profiler:
        enum: [ncu, nsys, nvprof]
        type: string
        default: ncu
        description: The tool that measures.
      metrics:
        type: array
        items: {type: string}
        maxItems: 2000
        default: [correlation]
        description: The sets `cycles`, `correlation` and `full`, and metrics by name.
      events:
        type: array
        items: {type: string}
        maxItems: 2000
        default: []
        description: nvprof's events.
      repeats: {type: integer, maximum: 1000, minimum: 1, default: 1, description: Measurements of each
          launch.}
      launches:
        enum: [sampled, all]
        type: string
        default: sampled
        description: Which are measured.
      limit: {type: integer, minimum: 1, description: Only the first so many of them.}
      caches:
        enum: [cold, warm]
        type: string
        default: cold
        description: Whether ncu flushes them.
      device: {type: string, pattern: '^[\w/-]+$', description: By default any of `devices`.}
      spare_launches: {type: integer, minimum: 0, default: 0, description: 'Other launches that a run
          of ncu may profile, to need fewer runs.'}
      time_limit: {type: number, exclusiveMinimum: 0, default: 3600.0, description: Seconds for each repeat.}
      live: {type: boolean, default: false, description: 'Measure here, though a recording gives the launches.'}
    title: Hardware
    additionalProperties: false
  FigureOverlays:
    type: object
    properties:
      caches_doubled: {type: string, default: L1_DOUBLE-L2_DOUBLE}
      caches_halved: {type: string, default: L2_HALF}
      sms_doubled: {type: string, default: SMS_DOUBLE}
      sms_halved: {type: string, default: sms_x0p5}
    title: FigureOverlays
    additionalProperties: false
  Figures:
    type: object
    properties:
      repeats: {type: integer, maximum: 1000, minimum: 1, default: 10, description: Seeds for each method.}
      error: {type: number, minimum: 0.0001, exclusiveMaximum: 1, default: 0.05, description: The error
          bound of every method that takes one.}
      error_bounds:
        type: array
        items: {type: number, minimum: 0.0001, exclusiveMaximum: 1}
        minItems: 1
        maxItems: 5
        default: [0.03, 0.05, 0.1, 0.25]
        description: Those of Figure 11.
      random_fraction: {type: number, maximum: 1, minimum: 1.0e-09, default: 0.1, description: The share
          `random` draws.}
      workloads:
        anyOf:
        - type: array
          items: {type: string}
        - type: object
          additionalProperties:
            type: array
            items: {type: string}
        description: A list, or a list for each named group; by default the config's.
      simulated:
        type: array
        items: {type: string}
        description: Those that are simulated in full; by default all.
      clustered: {type: string, description: That of Figure 10; by default the last.}
      gpu: {type: string, default: SM90_H100-sms_46-l2_kb_4096, description: The baseline of Figure 12.}
      overlays: {$ref: '#/$defs/FigureOverlays', description: 'For `caches_doubled`, `caches_halved`,
          `sms_doubled` and `sms_halved`.'}
    title: Figures
    additionalProperties: false
  Suites:
    type: object
    properties:
      definitions:
        type: array
        items: {type: string, minLength: 1}
        default: []
        description: '`define-*.yml` files, or their folders.'
      traces:
        type: array
        items: {type: string, minLength: 1}
        default: []
        description: '`hw_run` trees, which serve in place of a GPU.'
    title: Suites
    additionalProperties: false
  Cluster:
    type: object
    properties:
      account: {type: string, minLength: 1, description: The Slurm account.}
      cpu_partition: {type: string, minLength: 1, description: For jobs that need no GPU.}
      gpu_partition: {type: string, minLength: 1, description: For jobs that run the program.}
      gpu_model: {type: string, minLength: 1, description: 'As in `sbatch --gpus=h100:1`.'}
      gpu_job_memory_mb: {type: integer, minimum: 1, default: 32000, description: Host memory of a job
          on a GPU.}
      max_minutes: {type: integer, minimum: 60, default: 2880, description: No job asks for more time.}
    title: Cluster
    additionalProperties: false
  TimeLimits:
    type: object
    properties:
      build: {type: number, exclusiveMinimum: 0, default: 3600.0, description: Seconds for a build.}
      profile: {type: number, exclusiveMinimum: 0, default: 3600.0, description: 'Seconds for a profile,
          and for its export.'}
      trace: {type: number, exclusiveMinimum: 0, default: 14400.0, description: 'Seconds for tracing,
          or collecting counters.'}
      simulate: {type: number, exclusiveMinimum: 0, default: 86400.0, description: Seconds for a launch
          in an outside simulator.}
    title: TimeLimits
    additionalProperties: false
  Tools:
    type: object
    properties:
      nvbit: {type: string, description: 'An unpacked NVBit release; without one, recordings serve.'}
      nsys: {type: string, description: 'Nsight Systems, if it is not found.'}
      ncu: {type: string, description: 'Nsight Compute, if it is not found.'}
      nvprof: {type: string, description: 'nvprof, if it is not found.'}
      cuda: {type: string, description: 'The CUDA toolkit, if it is not found.'}
      accelsim: {type: string, description: A built checkout of Accel-Sim.}
      accelsim_tracer: {type: string, description: 'Its tracer, if built elsewhere.'}
      macsim: {type: string, description: A built checkout of MacSim.}
      macsim_tracer: {type: string, description: 'Its tracer, if built elsewhere.'}
      gpgpusim: {type: string, description: A built checkout of GPGPU-Sim.}
      gpgpusim_cuda: {type: string, description: The toolkit that it was built with.}
    title: Tools
    additionalProperties: false

# Made from warpmill.models.app.AppFile by `make reference`.
$schema: https://json-schema.org/draft/2020-12/schema
type: object
properties:
  command:
    anyOf:
    - type: array
      items: {type: string}
    - {type: string}
    description: The program and its arguments.
  build:
    anyOf:
    - type: array
      items: {type: string}
    - {type: string}
    description: A command that runs once, before the program.
  directory: {type: string, description: 'A folder where the program runs as it is, with no copy or build.'}
  environment:
    type: object
    patternProperties:
      ^[^=\x00]+$: {type: string}
    default: {}
    description: Variables for both commands.
  variants:
    type: object
    patternProperties:
      ^[A-Za-z0-9_][A-Za-z0-9_.-]*$:
        anyOf:
        - {$ref: '#/$defs/VariantKeys'}
        - {type: string}
        - type: array
          items: {type: string}
    default: {}
    description: Further arguments, by name.
  sources:
    type: array
    items: {type: string}
    description: Patterns for the files that are copied and hashed; by default all.
  data:
    type: array
    items: {type: string}
    default: []
    description: Files or folders that are linked, not copied.
  region: {$ref: '#/$defs/RegionKeys'}
  block_limit: {type: integer, minimum: 1, description: This app's `tracing.block_limit`.}
  sampling: {$ref: '#/$defs/Sampling', description: Over the config's.}
  nsys_options:
    type: array
    items: {type: string}
    default: []
    description: Long options for `nsys profile`, which replace those of the same name.
  memory: {type: string, description: 'For an outside simulator, such as `12G`.'}
  metrics:
    type: object
    additionalProperties: {type: string}
    default: {}
    description: On GPGPU-Sim, patterns for figures that the program prints.
  stages:
    type: object
    patternProperties:
      ^[A-Za-z][A-Za-z0-9_-]{0,99}$: {$ref: '#/$defs/StageKeys'}
    description: In place of `command`, for GPGPU-Sim.
  traces: {type: string, description: 'In place of `command`: Accel-Sim''s traces.'}
  profile: {type: string, description: A profile of those traces' launches.}
title: AppFile
additionalProperties: false
$defs:
  VariantKeys:
    type: object
    properties:
      args:
        anyOf:
        - type: array
          items: {type: string}
        - {type: string}
        default: []
      environment:
        type: object
        patternProperties:
          ^[^=\x00]+$: {type: string}
        default: {}
      region: {$ref: '#/$defs/RegionKeys'}
      stages:
        type: object
        patternProperties:
          ^[A-Za-z][A-Za-z0-9_-]{0,99}$: {$ref: '#/$defs/StageKeys'}
    title: VariantKeys
    additionalProperties: false
  RegionKeys:
    type: object
    properties:
      kernels: {type: string, description: Launches whose name matches this regular expression.}
      launches: {type: string, pattern: '^\s*\d+\s*(-\s*\d*\s*)?$', description: 'Ids, as in `100-499`
          or `100-`.'}
      nvtx: {type: string, description: Launches inside an NVTX range of this name.}
      profiler_range: {type: boolean, description: Launches between `cudaProfilerStart` and `cudaProfilerStop`.}
    title: RegionKeys
    additionalProperties: false
  EpochKeys:
    type: object
    properties:
      first: {type: integer, minimum: 0, maximum: 1000000, default: 1, description: The first epoch.}
      last: {type: integer, minimum: 0, maximum: 1000000, description: The last epoch.}
      per_run: {type: integer, minimum: 1, default: 1, description: 'Epochs in a range, which is one run.'}
      resume:
        anyOf:
        - type: array
          items: {type: string}
        - {type: string}
        description: The command for every range but the first.
    title: EpochKeys
    additionalProperties: false
  StageKeys:
    type: object
    properties:
      command:
        anyOf:
        - type: array
          items: {type: string}
        - {type: string}
        description: The program and its arguments.
      inputs:
        type: array
        items: {type: string}
        description: Earlier outputs, data and sources; by default all.
      outputs:
        type: array
        items: {type: string}
        default: []
        description: Files or folders that it must leave.
      mode:
        enum: [timing, functional, host]
        type: string
        description: By default `timing`, or `host` for a stage called `build`.
      environment:
        type: object
        patternProperties:
          ^[^=\x00]+$: {type: string}
        default: {}
        description: Variables, over the app's.
      metrics:
        type: object
        additionalProperties: {type: string}
        default: {}
        description: Patterns for figures that the program prints.
      supplied:
        type: object
        additionalProperties: {type: string}
        default: {}
        description: A ready file for each output, in place of running.
      epochs: {$ref: '#/$defs/EpochKeys'}
    title: StageKeys
    description: A variant states only those that it changes, so none is required here.
    additionalProperties: false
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

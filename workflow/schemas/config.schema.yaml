# config/config.yaml, which says what each key means.
$schema: https://json-schema.org/draft/2020-12/schema
type: object
additionalProperties: false
properties:
  workloads: {type: array, items: {type: string}}
  gpus: {type: array, items: {type: string}}
  # warpmill.study.sweeps checks the names and the parameters.
  sweeps:
    type: object
    additionalProperties:
      type: object
      additionalProperties: false
      required: [baseline]
      properties:
        workloads: &names {type: array, minItems: 1, items: {type: string}}
        baseline: {type: string}
        gpus: *names
        overlays: {type: [array, object], items: {type: string}, additionalProperties: *names}
        parameters:
          type: object
          additionalProperties: {type: array, minItems: 1, items: {type: [number, string]}}
        scale:
          type: object
          additionalProperties:
            {type: array, minItems: 1, items: {type: number, exclusiveMinimum: 0}}
  hardware: {type: object} # see hardware.schema.yaml
  figures: {type: object} # see figures.schema.yaml
  devices: {type: array, uniqueItems: true, items: {type: string, minLength: 1}}
  cluster:
    type: object
    additionalProperties: false
    properties:
      account: &name {type: string, minLength: 1}
      cpu_partition: *name
      gpu_partition: *name
      gpu_model: *name
      gpu_job_memory_mb: {type: integer, minimum: 1}
      max_minutes: {type: integer, minimum: 60}
  suites:
    type: object
    additionalProperties: false
    properties:
      definitions: &places {type: array, items: {type: string, minLength: 1}}
      traces: *places
  tracer: {type: string, enum: [builtin, accelsim, macsim]}
  simulator: {type: string}
  cache_start: {type: string, enum: [history, cold, warm, sequence]}
  allow_partial: {type: boolean}
  # warpmill.sampling checks the keys and values, which depend on the method.
  sampling:
    type: object
    additionalProperties: {type: [number, string, "null"]}
  tracing:
    type: object
    additionalProperties: false
    properties:
      block_limit: {type: integer, minimum: 1}
      check_disk: {type: boolean}
  simulation:
    type: object
    additionalProperties: false
    properties:
      shards: {type: integer, minimum: 1, maximum: 1024}
      memory_mb: {type: integer, minimum: 1}
  statistics:
    type: object
    additionalProperties:
      type: object
      additionalProperties: false
      required: [pattern]
      properties:
        pattern: {type: string}
        kind: {type: string, enum: [running_total, count, value]}
  time_limits:
    type: object
    additionalProperties: false
    properties:
      build: &seconds {type: number, exclusiveMinimum: 0}
      profile: *seconds
      trace: *seconds
      simulate: *seconds
  tools:
    type: object
    additionalProperties: false
    properties:
      nvbit: &path {type: [string, "null"]}
      nsys: *path
      ncu: *path
      nvprof: *path
      cuda: *path
      accelsim: *path
      accelsim_tracer: *path
      macsim: *path
      macsim_tracer: *path
      gpgpusim: *path
      gpgpusim_cuda: *path

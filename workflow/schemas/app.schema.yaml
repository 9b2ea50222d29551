# apps/<app>/app.yaml. docs/apps.md is the guide.
$schema: https://json-schema.org/draft/2020-12/schema
type: object
additionalProperties: false
properties:
  command: &words
    type: [string, array]
    items: {type: string}
  build: *words
  directory: {type: string, minLength: 1}
  environment: &environment
    type: object
    propertyNames: {type: string, pattern: '^[^=\x00]+$'}
    additionalProperties: {type: string}
  metrics: &metrics
    type: object
    additionalProperties: {type: string}
  sources: &paths {type: array, items: {type: string, minLength: 1}}
  data: *paths
  stages: &stages
    type: object
    propertyNames: {type: string, pattern: '^[A-Za-z][A-Za-z0-9_-]{0,99}\Z'}
    additionalProperties:
      type: object
      additionalProperties: false
      properties:
        command: *words
        mode: {type: string, enum: [host, functional, timing]}
        environment: *environment
        inputs: *paths
        outputs: *paths
        metrics: *metrics
        supplied:
          type: object
          propertyNames: {type: string}
          additionalProperties: {type: string, minLength: 1}
        epochs:
          type: object
          additionalProperties: false
          properties:
            first: &epoch {type: integer, minimum: 0, maximum: 1000000}
            last: *epoch
            per_run: {type: integer, minimum: 1}
            resume: *words
  variants:
    type: object
    propertyNames: {type: string, pattern: '^[A-Za-z0-9_][A-Za-z0-9_.-]*$'}
    additionalProperties:
      type: [string, array, object]
      items: {type: string}
      additionalProperties: false
      properties:
        args: *words
        environment: *environment
        stages: *stages
        region: &region
          type: object
          additionalProperties: false
          properties:
            kernels: {type: string}
            launches: {type: string, pattern: '^\s*\d+\s*(-\s*\d*\s*)?$'}
            nvtx: {type: string}
            profiler_range: {type: boolean}
  region: *region
  block_limit: {type: integer, minimum: 1}
  sampling:
    type: object
    additionalProperties: {type: [number, string, "null"]}
  traces: {type: string}
  profile: {type: string}
  memory: {type: string}

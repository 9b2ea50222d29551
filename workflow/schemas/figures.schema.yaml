# The config's `figures` section. See docs/sampling.md.
type: object
properties:
  figures:
    type: object
    additionalProperties: false
    properties:
      workloads: # a list; or a list for each named group, which then gets a mean of its own
        type: [array, object, string]
        items: &name {type: string}
        maxProperties: 8
        additionalProperties: &names {type: array, items: *name}
      simulated: *names
      clustered: *name
      gpu: *name
      overlays:
        type: object
        additionalProperties: false
        properties:
          caches_doubled: *name
          caches_halved: *name
          sms_doubled: *name
          sms_halved: *name
      repeats: {type: integer, minimum: 1, maximum: 1000}
      error: &fraction {type: number, minimum: 0.0001, exclusiveMaximum: 1}
      error_bounds: {type: array, minItems: 1, maxItems: 5, items: *fraction}
      random_fraction: {type: number, minimum: 1.0e-9, maximum: 1}

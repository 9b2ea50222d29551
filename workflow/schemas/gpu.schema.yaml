$schema: https://json-schema.org/draft/2020-12/schema
title: A GPU preset or overlay, config/gpus/<NAME>.yaml
type: object
additionalProperties: false
required: [kind]
dependentRequired: {trace_config: [gpgpusim_config]}
properties:
  kind:
    description: A preset is a whole GPU. An overlay changes the GPU to its left.
    enum: [preset, overlay]
  description: {type: string}
  validated_against: {type: string, description: What the preset's results were compared with.}
  model_error:
    description: The built-in model's largest error in a whole program's time on this preset.
    type: number
    minimum: 0
    maximum: 100
  base: {type: string, description: The GPU that a preset starts from.}
  gpgpusim_config: {type: string, description: A whole GPU in Accel-Sim's options.}
  trace_config: {type: string, description: Its trace.config; by default the one beside it.}
  options:
    description: An outside simulator's own options, applied after `parameters` and `scale`.
    type: [string, array]
    items: {type: string}
  environment:
    description: Variables for a program that runs on GPGPU-Sim.
    type: object
    propertyNames: {type: string, pattern: '^[^=\x00]+$'}
    additionalProperties: {type: string, pattern: '^[^\x00]*$'}
  ptx:
    description: Files that GPGPU-Sim runs in place of all the program's own PTX.
    type: [string, array]
    items: {type: string}
  simulator: {type: string}
  cache_start:
    description: What the caches hold when a launch starts.
    enum: [history, cold, warm, sequence]
  scale:
    description: Factors for numeric parameters, applied after `parameters`.
    type: object
    additionalProperties: {type: number, exclusiveMinimum: 0, maximum: 1000000}
  parameters:
    description: Hardware parameters, which parameters.schema.yaml lists.
    type: object

# snakemake --profile profiles/slurm. See docs/cluster.md.
# Your account and partitions go under `cluster:` in config/config.yaml.
executor: slurm
jobs: 100 # in the queue at once
local-cores: 2 # for the cheap steps, which stay on the login node
retries: 2 # each with twice the memory and time
latency-wait: 60 # seconds until a file written on a node must show here
slurm-pass-command-as-script: true # so that --config values pass through one shell less

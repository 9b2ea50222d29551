# Snakemake applies this to every run, on a cluster too, so it has only what holds everywhere.
scheduler: greedy # the ILP scheduler takes minutes for a thousand jobs
scheduler-subsample: 200 # or each choice of a job takes time in proportion to all that wait
rerun-incomplete: true # every stage writes whole files, so an interrupted job is safe to repeat
keep-going: true # one failed target does not hold up the others
cores: all
logger: warpmill # progress and results; --logger-warpmill-full shows all of Snakemake's output

# A name for each stopping point, over the workloads and GPUs that the config lists.


rule profile:
    input:
        STUDY.listed(paths.REPORT),


rule export:
    input:
        STUDY.listed(paths.LAUNCHES),


rule sample:
    input:
        STUDY.listed(paths.PLAN),


rule trace:
    input:
        STUDY.listed(paths.CAPTURE),


rule postprocess:
    input:
        STUDY.listed(paths.TRACES),


rule simulate:
    input:
        STUDY.listed(paths.SHARD),


rule estimate:
    input:
        STUDY.listed(paths.STATS),


rule chakra:
    input:
        STUDY.listed(paths.CHAKRA),

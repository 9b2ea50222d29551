"""The study that these tests disturb: heat, whose 11 launches have 4 distinct traces."""

from studies import ScratchStudy

STATS = "results/heat/QV100/stats.csv"
DISTINCT = 4
# A shell that saw this name would split it, expand it and make a file.
AWKWARD = 'l\'étude "2" $HOME; touch x $(touch y) {z}'
# With histories, launches that have one trace would have several results.
CONFIG = "cache_start: warm\nsampling: {method: all}\nsimulation: {shards: 1}\n"


def new_study(parent):
    folder = parent / AWKWARD
    if folder.exists():
        return ScratchStudy(folder)
    study = ScratchStudy(folder, ["apps/heat"])
    study.write("config/config.yaml", CONFIG)
    return study


def entries(study, kind):
    """The kinds are "results", "traces" and "histories", which lie among the traces."""
    paths = study.folder.glob(f"results/_store/{kind.replace('histories', 'traces')}/*/[!.]*")
    return sorted(path for path in paths if (path.suffix == ".history") == (kind == "histories"))


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 3] ^= 1
    path.write_bytes(content)

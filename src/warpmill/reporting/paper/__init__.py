"""The evaluation of sampling methods in the STEM+ROOT paper, on a study's own workloads.

The paper is Chung, Na, Kang and Kim, "Swift and Trustworthy Large-Scale GPU Simulation with
Fine-Grained Error Modeling and Hierarchical Clustering", MICRO 2025.
"""

METHOD_NAMES = {
    "random": "Random",
    "pka": "PKA",
    "sieve": "Sieve",
    "photon": "Photon",
    "stem": "STEM+ROOT",
    "ratio": "ratio",
}
# The paper has Random in Figure 9 and Table 3 alone.
COMPARED = tuple(method for method in METHOD_NAMES if method != "random")
# The methods that take an error bound, and so are in Figure 11.
BOUNDED = ("stem", "ratio")

# In a column of workloads, the mean of a group; in one of methods, the run of every launch.
MEAN = "(mean)"
FULL = "full"

MEASURES = {
    "speedup": "Speedup (times)",
    "error_percent": "Error (%)",
    "overhead": "Overhead (times)",
}
CIRCULAR = (
    "Scored on the profiled durations that the plans were made from. On those, ratio has no error "
    "by construction and stops early; Table 4 is the fair test."
)

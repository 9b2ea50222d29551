"""Choosing the launches to simulate, and estimating the whole run from them.

Every simulation job loads a plan, so this package imports neither pandas nor SciPy.
"""

from warpmill.sampling.baselines import BASIC_BLOCKS
from warpmill.sampling.methods import METHODS, check_settings, features_needed, options_of, sample
from warpmill.sampling.plan import ROUNDS, Estimate, Plan

__all__ = [
    "BASIC_BLOCKS",
    "METHODS",
    "ROUNDS",
    "Estimate",
    "Plan",
    "check_settings",
    "features_needed",
    "options_of",
    "sample",
]

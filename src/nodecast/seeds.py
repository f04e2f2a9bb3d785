"""The random streams of a fit. Each purpose has its own, so that a change to one leaves the others' draws alone."""

from enum import IntEnum, unique


@unique
class Stream(IntEnum):
    EXAMPLE_NODES = 1
    INITIAL_WEIGHTS = 2
    ODE_BATCHES = 3
    DIRECT_WEIGHTS = 4
    PRIOR_TUNING = 5
    DIRECT_BATCHES = 6
    EPOCH_ORDER = 7
    VALIDATION_EXAMPLES = 8
    TRAINING_EXAMPLES = 9
    BLEND = 10
    CALIBRATION = 11
    LINK_HALVES = 12
    LAW_DRAWS = 20
    LINK_RESPONSE = 31
    COVARIATE_RESPONSE = 32

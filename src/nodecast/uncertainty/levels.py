"""The levels of intervals, in percent."""

from nodecast.errors import NodecastError

LEVELS = (80, 95)


def interval_quantiles(level: float) -> tuple[float, float]:
    if 0 < level < 1:
        raise NodecastError(f"Interval levels are percentages: for {level:g}, did you mean {100 * level:g}?")
    if not 1 <= level < 100:
        raise NodecastError(f"An interval level is a percentage from 1 to below 100, such as 80, not {level:g}.")
    return round(0.5 - level / 200, 10), round(0.5 + level / 200, 10)

"""Two small functions of one variable."""


def ramp(value: float, zero: float, one: float) -> float:
    """From 0 to 1 along a line, and level beyond."""
    return min(max((value - zero) / (one - zero), 0.0), 1.0)


def vertex(before: float, middle: float, after: float) -> float:
    """Where the parabola through values at -1, 0 and 1 peaks, kept within that range."""
    slope = (after - before) / 2
    return slope / max(2 * middle - before - after, abs(slope), 1e-9)

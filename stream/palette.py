"""The colours of targets and classes: the same in the view, the video and the report."""

PALETTE = ("#b48cff", "#ffb020", "#3fc7f4", "#ff6f91", "#5fd68a", "#ff8a4c", "#7c9cff", "#e0d24a")


def colour(number: int) -> str:
    return PALETTE[number % len(PALETTE)]

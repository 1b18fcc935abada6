import statistics
from collections.abc import Callable

ROUNDS = 5


def in_turns(*sides: Callable[[], float], rounds: int = ROUNDS) -> list[float]:
    """Each side's median. They take turns, so that a busy spell slows them all."""
    times = [[side() for side in sides] for _ in range(rounds)]
    return [statistics.median(own) for own in zip(*times, strict=True)]

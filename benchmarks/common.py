"""What the benchmarks share: the public tables, a timer, and one way to print figures."""

import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def table(name: str):
    """A public table as a frame, and its target, which is the last column."""
    import pandas as pd

    frame = pd.read_csv(DATA / f"{name}.csv", keep_default_na=False, na_values=["", " "])
    return frame, frame.columns[-1]


def best_time(job: Callable[[], object], repeats: int = 3) -> float:
    """The shortest of a few runs, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def best_times(jobs: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    """Each job's shortest run. They take turns, so that a slow spell of the machine falls on all alike."""
    return list(map(min, zip(*([best_time(job, 2) for job in jobs] for _ in range(rounds)))))


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def show(title: str, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """Print a Markdown table, a row at a time."""
    names = list(header)
    print(f"\n### {title}\n\n| {' | '.join(names)} |\n|{' --- |' * len(names)}")
    for row in rows:
        cells = map(_cell, row)
        print(f"| {' | '.join(cells)} |", flush=True)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"
    return str(value)

"""Results as Markdown."""

from collections.abc import Iterable, Sequence

from peers.protocol import Result
from rows import MODELS
from verdicts import Row


def table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in (header, ["---"] * len(header), *lines))


def comparison(rows: Sequence[Row]) -> str:
    rivals = list(dict.fromkeys(name for row in rows for name in row["rivals"]))
    return table(
        ["model", "work", "rvnn", *rivals, "fastest rival", "ratio", "target", "result", "of SGEMM"],
        (
            [
                _title(row),
                f"{row['work']}, batch {row['batch']}",
                _rate(row["ours"]),
                *(_rate(row["rivals"].get(name, {})) for name in rivals),
                row["fastest"] or "-",
                _shown(row["ratio"], "{:.2f}x"),
                _shown(row["target"], "{:g}x"),
                row["verdict"],
                _shown(row["sgemm_share"], "{:.0%}"),
            ]
            for row in rows
        ),
    )


def crossover(rows: Sequence[Row]) -> str:
    return table(
        ["model", "work", *(f"GPU / CPU, batch {batch}" for batch in rows[0]["batches"]), "GPU wins from batch"],
        (
            [
                _title(row),
                row["work"],
                *(f"{_rate(pair['gpu'])} / {_rate(pair['cpu'])}" for pair in row["batches"].values()),
                str(row["gpu_wins_from"] or "none measured"),
            ]
            for row in rows
        ),
    )


def _title(row: Row) -> str:
    return f"{MODELS[row['model']].title}, d={row['dim']}"


def _rate(result: Result) -> str:
    return result.get("status") or _shown(result.get("trees_per_s"), "{:,.0f}")


def _shown(value: float | None, form: str) -> str:
    return "-" if value is None else form.format(value)

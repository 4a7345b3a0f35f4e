"""Results as Markdown."""

from collections.abc import Iterable, Sequence

from peers.protocol import Job, Result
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


def grid(rows: Sequence[Row]) -> str:
    header = ["axis", "model", "work", "rvnn", "fastest peer", "its speed", "ratio", "of GEMM", "result"]
    return table([*header, "peak MB, ours / its", "speed-up from threads"], map(_grid_line, rows))


def _grid_line(row: Row) -> list[str]:
    ours, peer = row["ours"], row["rivals"].get(row["fastest"], {})
    return [
        row["axis"],
        "-" if row["work"] == "read" else _title(row),
        _work(row),
        _rate(ours),
        row["fastest"] or "-",
        _rate(peer),
        _shown(row["ratio"], "{:.2f}x"),
        _shown(row["sgemm_share"], "{:.0%}"),
        row["verdict"],
        " / ".join(_shown(result.get("peak_mb"), "{:,.0f}") for result in (ours, peer)),
        _shown(row["speed_up"], "{:.2f}x" if row["scales"] else "{:.2f}x, MISSED"),
    ]


def _work(row: Row) -> str:
    """With whatever differs from the usual."""
    parts = [row["work"], row["trees"]]
    parts += [f"batch {row['batch']}"] * (row["work"] in ("train", "predict"))
    parts += [row[name] for name in ("through", "dtype") if row[name] != Job._field_defaults[name]]
    return ", ".join(parts + ["1 thread"] * (row["threads"] == 1))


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
    if "seconds" in result:
        return f"{result['seconds']:.3g} s"
    return result.get("status") or _shown(result.get("trees_per_s"), "{:,.0f}")


def _shown(value: float | None, form: str) -> str:
    return "-" if value is None else form.format(value)

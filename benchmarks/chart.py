"""Draw the README's chart of speed ratios from the file that `compare.py --only headline --json FILE` wrote."""

import argparse
import json
import math
from collections.abc import Iterator
from pathlib import Path

from rows import MODELS, WORKS

CHARTED, TARGET = ("rntn", "treelstm", "treernn"), 2
WIDTH, TOP, BAR, GAP = 720, 66, 22, 16
LEFT, RIGHT = 250, 660  # of the bars
# The chart has its own background, as an image cannot know the colour of the page around it.
STYLE = """
svg { --paper: #ffffff; --ink: #1f2328; --faint: #59636e; --grid: #d1d9e0; --train: #0969da; --predict: #1b9e8f }
@media (prefers-color-scheme: dark) {
  svg { --paper: #0d1117; --ink: #f0f6fc; --faint: #9198a1; --grid: #3d444d; --train: #4493f8; --predict: #2fbfae }
}
text { font: 13px system-ui, sans-serif; fill: var(--ink, #1f2328) }
.paper { fill: var(--paper, #ffffff) }
.strong { font-weight: 600 }
.faint { fill: var(--faint, #59636e) }
.ratio { paint-order: stroke; stroke: var(--paper, #ffffff); stroke-width: 6px; stroke-linejoin: round }
.train { fill: var(--train, #0969da) }
.predict { fill: var(--predict, #1b9e8f) }
.grid { stroke: var(--grid, #d1d9e0) }
.target { stroke: var(--ink, #1f2328); stroke-dasharray: 4 3 }
"""

Ratios = dict[tuple[str, str, int], float]


def read_ratios(path: Path) -> Ratios:
    rows = json.loads(path.read_text("utf-8"))["rows"]
    usual = [row for row in rows if row["dim"] == MODELS[row["model"]].dim and row["ratio"]]
    found = {(row["model"], row["work"], row["batch"]): row["ratio"] for row in usual}
    try:
        return {(model, *work): found[model, *work] for model in CHARTED for work in WORKS}
    except KeyError as error:
        raise SystemExit(f"{path} has no ratio for {error}; run the whole headline, with its peers") from None


def text(x: float, y: float, words: str, kind: str = "", anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y}" class="{kind}" text-anchor="{anchor}">{words}</text>'


def elements(ratios: Ratios, bottom: int) -> Iterator[str]:
    most = 2 * math.ceil(max(*ratios.values(), TARGET) / 2)

    def place(ratio: float) -> float:
        return LEFT + (RIGHT - LEFT) * ratio / most

    def upright(ratio: float, kind: str) -> str:
        return f'<path d="M{place(ratio):.1f} {TOP - 8}V{bottom}" class="{kind}"/>'

    yield text(16, 26, "Trees a second, as a multiple of the fastest peer's", "strong")
    yield text(16, 44, f"The dashed line marks {TARGET}x.", "faint")
    for ratio in range(0, most + 1, 2):
        yield upright(ratio, "grid")
        yield text(place(ratio), bottom + 16, f"{ratio}x", "strong" if ratio == TARGET else "faint", "middle")
    figures = []
    for number, ((model, work, batch), ratio) in enumerate(ratios.items()):
        y = TOP + number * BAR + number // len(WORKS) * GAP
        if number % len(WORKS) == 0:
            yield text(16, y + 13, MODELS[model].title, "strong")
            yield text(16, y + 13 + BAR, f"d={MODELS[model].dim}", "faint")
        yield text(LEFT - 8, y + 13, f"{work}, {f'batch {batch}' if batch > 1 else 'one tree'}", anchor="end")
        yield f'<rect x="{LEFT}" y="{y}" width="{place(ratio) - LEFT:.1f}" height="{BAR - 5}" class="{work}"/>'
        # Rounded down, so that a missed target never reads as met.
        shown = f"{math.floor(ratio * 10) / 10}x"
        figures.append(text(place(max(ratio, TARGET)) + 6, y + 13, shown, "ratio strong"))
    yield from (upright(TARGET, "target"), *figures)


def chart(ratios: Ratios) -> str:
    bottom = TOP + len(ratios) * BAR + (len(CHARTED) - 1) * GAP
    size = f'width="{WIDTH}" height="{bottom + 30}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {WIDTH} {bottom + 30}" role="img">',
            f"<title>Speed against the fastest peer</title><style>{STYLE}</style>",
            f'<rect {size} rx="6" class="paper"/>',
            *elements(ratios, bottom),
            "</svg>\n",
        ]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path, metavar="FILE")
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "docs" / "speed.svg")
    options = parser.parse_args()
    options.out.write_text(chart(read_ratios(options.json)), encoding="utf-8")

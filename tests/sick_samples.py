"""Two invented pairs in SICK's formats."""

from pathlib import Path

TABLE = (
    "pair_ID\tsentence_A\tsentence_B\trelatedness_score\tentailment_judgment\n"
    "1\tOwls hunt mice\tOwls hunt\t4.5\tENTAILMENT\n"
    "2\tOwls don't\tMice\t1\tNEUTRAL\n"
)
LAYOUT = {
    "a.toks": "Owls hunt mice\nOwls do n't\n",
    "a.parents": "2 0 2\n2 0 2\n",
    "a.cparents": "4 5 5 0 4\n5 5 4 0 4\n",
    "b.toks": "Owls hunt\nMice\n",
    "b.parents": "2 0\n0\n",
    "b.cparents": "3 3 0\n0\n",
    "sim.txt": "4.5\n1\n",
}


def write_samples():
    Path("pairs.txt").write_text(TABLE)
    Path("parses/train").mkdir(parents=True)
    for name, text in LAYOUT.items():
        Path("parses/train", name).write_text(text)

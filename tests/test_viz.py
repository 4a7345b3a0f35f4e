import pytest

from rvnn_core.errors import InputError
from rvnn_core.trees import Tree
from rvnn_core.viz import draw

TREE = Tree.parse("(0 (-1 (2 not) (3 good)) (2 at (2 all)))")


def test_labels_and_words():
    assert draw(TREE).splitlines() == ["0", "├─ ·", "│  ├─ 2 not", "│  └─ 3 good", "└─ 2 at", "   └─ 2 all"]


def test_notes_are_in_post_order():
    picture = draw(TREE, ["a", "b", "c", "", "e", "f"])
    assert picture.splitlines() == ["f", "├─ c", "│  ├─ a not", "│  └─ b good", "└─ e at", "   └─ all"]


def test_control_characters_are_escaped():
    assert draw(Tree("a\nb", "\x1b[2Jé\u202e")) == r"a\nb \x1b[2Jé\u202e"


def test_deep_trees_keep_short_lines():
    lines = draw(Tree.parse("(0 " * 5000 + "(1 a)" + ")" * 5000)).splitlines()
    assert len(lines) == 5001 and max(map(len, lines)) < 120
    assert lines[-1].strip() == "[depth 5000] └─ 1 a"


def test_bad_arguments():
    with pytest.raises(InputError, match="1 notes for 6 nodes"):
        draw(TREE, ["a"])
    with pytest.raises(InputError, match="takes one Tree"):
        draw("(1 a)")

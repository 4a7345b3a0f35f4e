import gzip
import pickle
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from rvnn_core.errors import InputError
from rvnn_core.trees import Vectors, read_vectors, spellings, textfile

TEXT = "the 0.5 -1\n# 2e1 .25\n7 3 4\n\xa0 5 6\n"
WORDS = ("the", "#", "7", "\xa0")
MATRIX = [[0.5, -1], [20, 0.25], [3, 4], [5, 6]]


@pytest.fixture(params=[3, 1000], ids=["many-blocks", "one-block"])
def read(request, tmp_path, monkeypatch):
    monkeypatch.setattr(textfile, "_BLOCK_LENGTH", request.param)

    def write_and_read(data):
        path = tmp_path / "vectors.txt"
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return read_vectors(path)

    return write_and_read


@pytest.mark.parametrize(
    "data",
    [
        TEXT,
        "4 2\n" + TEXT.replace("\n", " \n"),
        "\ufeff\n\n\n\n4 2\r\n" + TEXT.replace("\n", "\r\n\r\n"),
        TEXT.replace(" ", "\t").rstrip("\n"),
        "5 2\n" + TEXT + "the 9 9\n",
        gzip.compress(TEXT.encode(), mtime=0),
    ],
    ids=["glove", "word2vec", "windows", "tabs", "duplicate", "gzip"],
)
def test_formats_read_alike(read, data):
    vectors = read(data)
    assert (vectors.words, vectors.matrix.tolist(), vectors.matrix.dtype) == (WORDS, MATRIX, np.float32)
    assert (len(vectors), vectors.dim, vectors["7"].tolist()) == (4, 2, [3, 4])


def test_words_with_spaces(read):
    vectors = read(". . . 1 2\na 3 4\nat name@example.com 5 6\n")
    assert vectors.words == (". . .", "a", "at name@example.com")
    assert vectors.matrix.tolist() == [[1, 2], [3, 4], [5, 6]]


@pytest.mark.parametrize("word", ["route 66", "web 2.0", "2 1/2 men"])
@pytest.mark.parametrize(("row", "n_rows"), [(0, 2), (0, 3), (1, 2), (3, 4)])
def test_words_with_numbers(read, word, row, n_rows):
    words = [word if index == row else f"w{index}" for index in range(n_rows)]
    vectors = read("".join(f"{word} 0 -0.125\n" for word in words))
    assert (vectors.words, vectors.matrix.tolist()) == (tuple(words), [[0, -0.125]] * n_rows)


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(st.lists(st.sampled_from(["a", "1", "2", "0.25", "nan", "1e99", " ", " ", "\t", "\n", "\xa0"])).map("".join))
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_text(text, "utf-8")
    try:
        assert np.isfinite(read_vectors(path).matrix).all()
    except InputError as error:
        assert str(error).startswith(str(path))


@settings(derandomize=True, database=None, deadline=None, max_examples=30)
@given(arrays(np.float32, (3, 4), elements=st.floats(width=32, allow_nan=False, allow_infinity=False)))
def test_values_are_exact(tmp_path_factory, matrix):
    path = tmp_path_factory.getbasetemp() / "exact.txt"
    path.write_text("".join(f"w{index} {' '.join(map(repr, row))}\n" for index, row in enumerate(matrix.tolist())))
    assert read_vectors(path).matrix.tolist() == matrix.tolist()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (TEXT + "b 1\n", ", line 5: 'b' has 1 numbers, but line 1 sets the width to 2"),
        (TEXT + "b 1 2 3\n", ", line 5: 'b' has 3 numbers"),
        (TEXT + "b 0.25 0.125 0.5\n", ", line 5: 'b' has 3 numbers"),
        ("b 1\n" + TEXT, ", line 1: 'b' has 1 numbers, but line 2 sets the width to 2"),
        (TEXT + "b\n", ", line 5: 'b' has 0 numbers"),
        (TEXT + "b 1 NaN\n", ", line 5: 'NaN' is not finite"),
        (TEXT + "b -inf 1\n", ", line 5: '-inf' is not finite"),
        (TEXT + "b 1e39 1\n", ", line 5: '1e39' is not finite in float32"),
        (TEXT + "b 0,5 1\n", ", line 5: '0,5' is not a number"),
        (TEXT + "b 1 x 2 3\n", ", line 5: 'x' is not a number"),
        ("4 3\n" + TEXT, ", line 2: 'the' has 2 numbers, but line 1 sets the width to 3"),
        ("9 2\n" + TEXT, ", line 1: the header promises 9 vectors, but the file has 4"),
        ("a,1,2\n", ", line 1: expected a word and numbers"),
        ("\n", " is empty"),
        (b"1 2\nthe " + np.float32([1, -2]).tobytes(), ", line 2: .*binary word2vec"),
        (gzip.compress(TEXT.encode(), mtime=0)[:-12], ": the archive is truncated"),
        (b"PK\x03\x04 and no more", ": the archive is truncated"),
    ],
)
def test_errors_name_file_line_and_cause(read, data, message):
    with pytest.raises(InputError, match=r"vectors\.txt" + message):
        read(data)


def test_zip_members(tmp_path):
    path = tmp_path / "glove.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("2d.txt", TEXT)
        archive.writestr("__MACOSX/._2d.txt", "")
    assert read_vectors(path).matrix.tolist() == MATRIX
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("1d.txt", "a 1\n")
    assert read_vectors(path, member="1d.txt").matrix.tolist() == [[1]]
    for member in (None, "3d.txt"):
        with pytest.raises(InputError, match=r"member option to one of: 2d\.txt, 1d\.txt"):
            read_vectors(path, member=member)


def test_find_prefers_the_word_as_written():
    vectors = Vectors(["Apple", "apple", "(", "and/or", '"', "-RRB-", ")"], np.eye(7))
    asked = ["Apple", "APPLE", "-LRB-", "-lrb-", "And\\/or", "``", "''", "-RRB-", "pear"]
    assert [vectors.find(word) for word in asked] == [0, 1, 2, 2, 3, 4, 4, 5, -1]
    assert "apple" in vectors and "APPLE" not in vectors
    assert list(spellings("a")) == ["a"]
    assert list(spellings("F\\*")) == ["F\\*", "F*", "f\\*", "f*"]


def test_vectors_own_their_matrix():
    matrix = np.float32([[1], [2], [3]])
    vectors, deduplicated = Vectors(["a", "b", "c"], matrix), Vectors(["a", "a", "c"], matrix)
    matrix[:] = np.nan
    assert (deduplicated.words, deduplicated.matrix.tolist()) == (("a", "c"), [[1], [3]])
    for each in (vectors, pickle.loads(pickle.dumps(vectors))):
        assert each.matrix.tolist() == [[1], [2], [3]] and not each.matrix.flags.writeable


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[1]], "each of 2 words"),
        ([1, 2], "each of 2 words"),
        ([[1], [1, 2]], "same length"),
        ([["1"], ["2"]], "real numbers"),
        ([[1], [np.nan]], "'b' .* not finite"),
        ([[-1e39], [1]], "'a' .* not finite"),
    ],
)
def test_bad_matrices(matrix, message):
    with pytest.raises(InputError, match=message):
        Vectors(["a", "b"], matrix)

"""Files of trees in any format: which format a file has, and `read_trees` and `write_trees`."""

import inspect
import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rvnn_core.errors import InputError
from rvnn_core.trees.forest import Forest, Trees, nonempty_forest
from rvnn_core.trees.formats import conll, parents
from rvnn_core.trees.formats.brackets import bracket_lines, parse_brackets
from rvnn_core.trees.formats.json_lines import json_lines, parse_json_lines
from rvnn_core.trees.formats.symbols import COMMENT
from rvnn_core.trees.names import as_list, describe
from rvnn_core.trees.textfile import STANDARD_STREAM, FilePath, Text, read_text, writing

_READERS: dict[str, Callable[..., Forest]] = {
    "brackets": parse_brackets,
    "conll": conll.parse_conll,
    "jsonl": parse_json_lines,
    "parents": parents.read_layouts,
}
_WRITERS = {"brackets": bracket_lines, "conll": conll.conll_lines, "jsonl": json_lines}
_OTHER_NAMES = {"conllu": "conll", "conllx": "conll", "ndjson": "jsonl", "json": "jsonl", "cparents": "parents"}
_FIRST_LINE = re.compile(rf"^[ \t]*+(?!{COMMENT})(\S.*)", re.MULTILINE)
_NOT_DATA = re.compile(r"\..*|__MACOSX|(readme|licen[cs]e|copying)\b.*|.*\.md|thumbs\.db|desktop\.ini", re.IGNORECASE)


def read_trees(
    path: FilePath | Iterable[FilePath],
    encoding: str = "utf-8-sig",
    *,
    member: str | None = None,
    format: str | None = None,
    **options: Any,
) -> Forest:
    """Reads a file, a list of files or a folder: plain, gzip, or zip, where `member` picks one of several files.

    The `format` is "brackets", "conll", "jsonl" or "parents". By default a name that ends in .parents or .cparents
    gives it, and otherwise the first line that is no comment. The path "-" is standard input.

    Options:
        categories: Whether a bracket's tag is a category, as in ``(NP (DT a) (NN cat))``, and not a label, as in
            ``(3 (2 a) (3 b))``. By default a treebank's tags are categories, and so are dependency relations.
            For CoNLL it may also name a column.
        tagged: For brackets. False reads ``(a b)`` as two words. By default the file decides.
        several_words: For a bracket with more than one word: "refuse", "join" into one, or "split" into leaves.
        strip_traces, strip_function_tags, strip_root: For a treebank. They remove -NONE- leaves with the nodes
            that those alone fill, the -SBJ-1 of NP-SBJ-1, and a top bracket named ROOT or TOP.
        labels: For CoNLL, what gives the labels: a column such as "upos", or the key of a comment or in MISC.
        fields: For CoNLL, the columns that become fields of the nodes.
    """
    files, format = _files(path), _checked_format(format)
    if format == "parents" or (format is None and all(_format_by_name(file) == "parents" for file in files)):
        if member is not None:
            raise InputError("parent pointers are in several files, so unzip them and leave the member option out")
        return parents.read_layouts(files, encoding, **_applicable(options, "parents"))
    for file in (file for file in files if format is None and _format_by_name(file) == "parents"):
        raise InputError(f"{file} has parent pointers, and other files have not; name the files to read")
    texts = [read_text(file, encoding, member) for file in files]
    format = format or _common_format(texts)
    return _READERS[format](texts, **_applicable(options, format))


def write_trees(path: FilePath, trees: Trees, *, format: str | None = None) -> None:
    """Writes trees as UTF-8, so that `read_trees` gives equal ones. It refuses what the format cannot hold.

    By default the name's ending gives the `format`: .conllu, .jsonl, .parents or .cparents, and else "brackets".
    A further .gz compresses the file. It replaces an older one only when it is complete; "-" is standard output.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected the path to write to and then the trees, not {describe(path)} first")
    forest, format = nonempty_forest(trees), _checked_format(format) or _format_by_name(path) or "brackets"
    if format in ("brackets", "parents"):
        for name in (name for name, field in forest.fields.items() if field.present.any()):
            raise InputError(f"the format {format!r} has no place for the field {name!r}; write a .jsonl file")
    files = parents.layout_lines(path, forest) if format == "parents" else {path: _WRITERS[format](forest)}
    with ExitStack() as stack:
        for file, lines in files.items():
            stack.enter_context(writing(file)).writelines(line + "\n" for line in lines)


def _checked_format(format: str | None) -> str | None:
    if format is None:
        return None
    name = str(format).lower().replace("-", "")
    if (name := _OTHER_NAMES.get(name, name)) not in _READERS:
        raise InputError(f"format must be one of {', '.join(_READERS)}, not {format!r}")
    return name


def _format_by_name(path: object) -> str | None:
    ending = os.path.splitext(str(path).lower().removesuffix(".gz"))[1][1:]
    return _OTHER_NAMES.get(ending, ending if ending in _READERS else None)


def _common_format(texts: Sequence[Text]) -> str:
    first_of: dict[str, Text] = {}
    for text in texts:
        if line := _FIRST_LINE.search(text.content):
            first_of.setdefault(_format_by_content(text, line), text)
    if len(first_of) > 1:
        found = " and ".join(f"{text.name} has the format {format!r}" for format, text in first_of.items())
        raise InputError(f"{found}; read them apart, and join them with Forest.concatenate")
    return next(iter(first_of), "brackets")


def _format_by_content(text: Text, line: re.Match[str]) -> str:
    start, by_name = line[1], _format_by_name(text.name)
    if start.startswith("("):
        return "brackets"
    if start.startswith("{") or (
        start.startswith("[") and str(text.name).lower().removesuffix(".gz").endswith(".jsonl")
    ):
        return "jsonl"
    if by_name == "conll" or conll.FIRST_ROW.fullmatch(start):
        return "conll"
    place = text.place(text.content.count("\n", 0, line.start()) + 1)
    if start.startswith("["):
        raise InputError(
            f"{place} starts a JSON array. If each line is a tree, set format='jsonl'; "
            "if the file is one list of trees, use json.load with from_nested or from_objects"
        )
    raise InputError(
        f"{place}: {start.split()[0][:30]!r} is outside any brackets; a tree looks like (3 (2 a) (3 b)). "
        "Nor is the file CoNLL or JSON Lines, and parent pointers need a name that ends in .parents or .cparents"
    )


def _applicable(options: dict[str, Any], format: str) -> dict[str, Any]:
    """The options that the format takes. Others may be given only as None."""
    known = [p.name for p in inspect.signature(_READERS[format]).parameters.values() if p.kind == p.KEYWORD_ONLY]
    for name in (name for name, value in options.items() if name not in known and value is not None):
        raise InputError(f"the format {format!r} has no option {name}; it has {', '.join(known)}")
    return {name: value for name, value in options.items() if name in known}


def _files(given: FilePath | Iterable[FilePath]) -> list[FilePath]:
    if isinstance(given, bytes) or not isinstance(given, os.PathLike | Iterable) or hasattr(given, "read"):
        raise InputError(f"expected the path of a file or folder, or a list of them, not {describe(given)}")
    files: list[FilePath] = []
    for path in [given] if isinstance(given, str | os.PathLike) else as_list(given, "the paths"):
        if isinstance(path, str | os.PathLike) and path != STANDARD_STREAM and os.path.isdir(path):
            below = (file for file in sorted(Path(path).rglob("*")) if file.is_file())
            found = [file for file in below if not any(map(_NOT_DATA.fullmatch, file.relative_to(path).parts))]
            if not found:
                raise InputError(f"the folder {path} has no files of trees")
            files += found
        else:
            files.append(path)
    if not files:
        raise InputError("the list of files is empty")
    return files

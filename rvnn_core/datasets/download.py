"""Where a public data file is: in a local folder, or in the cache after one download."""

import os
import sys
import zipfile
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from ..errors import InputError
from ..trees.textfile import FilePath


class Archive(NamedTuple):
    """A zip file at its official address."""

    url: str
    sha256: str | None

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


class Located(NamedTuple):
    path: Path
    member: str | None  # if the path is a zip file


def cache_folder() -> Path:
    """Where downloads are kept: $RVNN_CACHE, or else the user's cache folder of this system."""
    import pooch  # slow to import

    return Path(os.environ.get("RVNN_CACHE") or pooch.os_cache("rvnn-core")).expanduser()


def locate(archive: Archive, name: str, folder: FilePath | None) -> Located:
    """The archive's file `name`. With a `folder`, which may hold it packed or unpacked, nothing is downloaded."""
    if folder is None:
        path = _cached(archive)
    else:
        patterns = [f"{depth}{file}" for depth in ("", "*/") for file in (name, f"{name}.gz", archive.name)]
        found = next((path for pattern in patterns for path in sorted(Path(folder).glob(pattern))), None)
        if found is None:
            problem = f"has neither {name} nor {archive.name}" if os.path.isdir(folder) else "is not a folder"
            raise InputError(f"{folder} {problem}; download {archive.url} and put it in the folder that you name")
        path = found
    return Located(path, _member(path, name) if path.name == archive.name else None)


def _cached(archive: Archive) -> Path:
    import pooch

    folder, mirror = cache_folder(), os.environ.get("RVNN_MIRROR")
    path, url = folder / archive.name, f"{mirror.rstrip('/')}/{archive.name}" if mirror else archive.url

    def download(url: str, output: str, store: Any) -> None:
        pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), chunk_size=1 << 16)(url, output, store)
        if not zipfile.is_zipfile(output):  # such as a network's login page, which no checksum may be there to catch
            raise InputError("what arrived is not a zip file")
        if archive.sha256 and pooch.file_hash(output) != archive.sha256:
            raise InputError("what arrived does not have the official SHA-256 checksum")

    store = pooch.Pooch(folder, "", registry={archive.name: archive.sha256}, urls={archive.name: url})
    try:
        store.fetch(archive.name, downloader=download)
    except (OSError, ValueError) as error:
        stale = f"{path} does not have the official SHA-256 checksum, and " if path.exists() else ""
        raise InputError(
            f"{stale}{url} could not be fetched: {_cause(error)}. Get {archive.name} from {archive.url} and put it at "
            f"{path}, or name a local folder that holds it"
        ) from error
    return path


def _cause(error: BaseException) -> str:
    """The innermost reason, as the HTTP libraries wrap it in several layers of their own."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return getattr(error, "strerror", None) or str(error)


def _member(path: Path, name: str) -> str:
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.namelist() if PurePosixPath(member).name == name]
    except zipfile.BadZipFile as error:
        raise InputError(f"{path} is truncated or damaged ({error}); delete it and fetch it again") from error
    if not members:
        raise InputError(f"{path} does not hold {name}; replace it with the official file")
    return members[0]

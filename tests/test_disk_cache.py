"""Kernels are kept in a private temporary folder when Numba's own places cannot be written."""

import os
import subprocess
import sys
import tempfile

import pytest

from rvnn_kernels.cpu.disk_cache import private_folder

pytestmark = pytest.mark.skipif(not hasattr(os, "geteuid"), reason="needs POSIX permissions")
SCRIPT = """
import numba
from rvnn_kernels.cpu.compiling import compile_function
def double(x):
    return 2 * x
print(compile_function(double, "i8(i8)", "a test")(21), repr(numba.config.CACHE_DIR))
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path / f"rvnn-kernels-{os.geteuid()}"


def test_the_folder_is_its_owners_alone(folder):
    assert private_folder() == private_folder() == folder.resolve()
    assert folder.stat().st_mode & 0o777 == 0o700


def test_a_folder_that_others_could_write_or_replace_is_not_used(folder):
    private_folder().chmod(0o777)
    assert private_folder() is None
    folder.chmod(0o700)
    folder.parent.chmod(0o777)
    assert private_folder() is None
    folder.parent.chmod(0o1777)
    assert private_folder() is not None


def test_a_link_is_not_followed(folder):
    folder.with_name("elsewhere").mkdir(0o700)
    folder.symlink_to("elsewhere")
    assert private_folder() is None


def test_a_second_process_does_not_compile_again(folder):
    """Files stand where Numba would make its folders, which stops root too."""
    place = folder.parent
    (place / "script.py").write_text(SCRIPT)
    (place / "__pycache__").touch()
    blocked = str(place / "__pycache__")
    environment = os.environ | {"HOME": blocked, "XDG_CACHE_HOME": blocked, "NUMBA_CACHE_DIR": "", "TMPDIR": str(place)}

    def messages():
        done = subprocess.run([sys.executable, place / "script.py"], env=environment, capture_output=True, text=True)
        assert done.stdout == "42 ''\n", done.stderr
        return done.stderr

    assert "first use only" in messages()
    assert messages() == ""
    folder.chmod(0o777)
    assert "on every run; set NUMBA_CACHE_DIR" in messages()

"""Each way in which torch.utils.cpp_extension.load runs old code, hangs or fails."""

import os
import shutil
import signal
import subprocess

import pytest

from cannery import BuildError, CanneryError, load_op
from tests.fakes.cann_build import stub_library
from tests.ops.projects import (
    backdate,
    compiled,
    finish,
    module,
    start_python,
    wait_for,
    watched_compiler,
    write,
)

pytest.importorskip("torch")

LOAD = """
import sys, cannery
print(cannery.load_op("tiny", sys.argv[1:], backend="host").value())
"""


def value(source, **options):
    return load_op("tiny", [source], backend="host", **options).value()


@pytest.fixture
def slow_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", watched_compiler(tmp_path, before="sleep 1"))
    return lambda: wait_for(lambda: compiled(tmp_path))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_build_leaves_no_lock(tmp_path, slow_compiler, number):
    source = module(tmp_path / "a.cpp", 1)
    victim = start_python(LOAD, source)
    slow_compiler()
    victim.send_signal(number)
    victim.communicate()
    assert value(source) == 1


def test_an_edited_header_is_seen_in_the_same_process(tmp_path):
    source = module(tmp_path / "a.cpp", "N", '#include "n.h"')
    for number in (1, 2, 1):
        write(tmp_path / "n.h", f"#define N {number}")
        assert value(source) == number


def test_a_header_replaced_by_an_older_one_is_seen(tmp_path):
    source = module(tmp_path / "a.cpp", "N", '#include "n.h"')
    header = write(tmp_path / "n.h", "#define N 1")
    assert value(source) == 1
    backdate(write(header, "#define N 2"))
    assert value(source) == 2


@pytest.mark.parametrize("flag", ["-I", "-isystem"])
def test_a_switched_latest_link_is_followed(tmp_path, flag):
    source, latest = module(tmp_path / "a.cpp", "N", "#include <n.h>"), tmp_path / "latest"
    for number in (1, 2):
        backdate(write(tmp_path / f"v{number}/n.h", f"#define N {number}"))
    for number in (1, 2):
        latest.unlink(missing_ok=True)
        latest.symlink_to(f"v{number}")
        assert value(source, cflags=[flag, str(latest)]) == number


def test_a_new_header_earlier_on_the_path_is_used(tmp_path):
    source = module(tmp_path / "a.cpp", "N", "#include <n.h>")
    folders = [tmp_path / "vendor", write(tmp_path / "base/n.h", "#define N 1").parent]
    assert value(source, include_dirs=folders) == 1
    write(tmp_path / "vendor/n.h", "#define N 2")
    assert value(source, include_dirs=folders) == 2


def test_two_versions_built_at_once_each_load_their_own(tmp_path, slow_compiler):
    other = start_python(LOAD, module(tmp_path / "one/a.cpp", 1))
    slow_compiler()
    assert value(module(tmp_path / "two/a.cpp", 2)) == 2
    assert finish(other) == "1"


def test_a_waiter_gets_the_builders_error_not_the_previous_library(tmp_path, slow_compiler):
    source = module(tmp_path / "a.cpp", 1)
    assert value(source) == 1
    (tmp_path / "compiled").unlink()
    builder = start_python(LOAD, module(source, "undeclared"))
    slow_compiler()
    with pytest.raises(BuildError, match="undeclared"):
        value(source)
    assert "undeclared" in builder.communicate()[1]


def test_two_projects_with_one_name_and_one_text_keep_their_own_headers(tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", watched_compiler(tmp_path))
    for number in (1, 2):
        module(tmp_path / f"{number}/a.cpp", "N", '#include "n.h"')
        write(tmp_path / f"{number}/n.h", f"#define N {number}")
    assert [value(tmp_path / f"{number}/a.cpp") for number in (1, 2, 1, 2)] == [1, 2, 1, 2]
    assert len(compiled(tmp_path)) == 2


def test_retrying_a_failed_build_shows_the_error_again(tmp_path):
    source = module(tmp_path / "a.cpp", "undeclared")
    for _ in range(2):
        with pytest.raises(BuildError, match="undeclared"):
            value(source)
    assert value(module(source, 3)) == 3


def test_a_warm_read_only_cache_loads(tmp_path, monkeypatch):
    folder = tmp_path / "cache"
    monkeypatch.setenv("CANNERY_CACHE_DIR", str(folder))
    source = module(tmp_path / "a.cpp", 5)
    assert value(source) == 5
    backdate(source)  # as in an image: the same contents, with another status
    command = ["env"]
    if os.geteuid() == 0:  # give up the right to ignore file modes
        command = [shutil.which("setpriv") or pytest.skip("root needs setpriv for this test")]
        command += ["--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    subprocess.run(["chmod", "-R", "a-w", folder], check=True)
    try:
        assert subprocess.call([*command, "touch", folder / "x"], stderr=subprocess.DEVNULL)
        assert finish(start_python(LOAD, source, under=command)) == "5"
    finally:
        subprocess.run(["chmod", "-R", "u+w", folder], check=True)


def test_a_space_in_a_library_folder_links_and_loads(tmp_path):
    folder = tmp_path / "my libs, v2"
    stub_library(folder / "libspaced.so", "int spaced(void) { return 11; }")
    source = module(tmp_path / "a.cpp", "spaced()", 'extern "C" int spaced();')
    assert value(source, ldflags=[f"-L{folder}", "-lspaced"]) == 11


@pytest.mark.parametrize("place", ["first", "second"])
def test_a_changed_shared_library_is_refused_and_never_run_as_it_was(tmp_path, place):
    source = module(tmp_path / "a.cpp", "n()", 'extern "C" int n();')

    def linked(folder, number):
        stub_library(tmp_path / folder / f"lib{place}.so", f"int n(void) {{ return {number}; }}")
        return value(source, ldflags=[f"-L{tmp_path / folder}", f"-l{place}"])

    assert linked("first", 1) == linked(place, 1) == 1
    with pytest.raises(CanneryError, match=rf"lib{place}\.so.*Restart Python"):
        linked(place, 2)


def test_an_exported_static_does_not_outlive_its_version(tmp_path):
    head = '[[gnu::visibility("default")]] inline int n() { static volatile int n = N; return n; }'
    source = module(tmp_path / "a.cpp", "n()", head)
    assert [value(source, cflags=[f"-DN={number}"]) for number in (1, 2)] == [1, 2]


def test_a_projects_own_dependency_flag_hides_no_header(tmp_path):
    source = module(tmp_path / "a.cpp", "N", "#include <n.h>")
    for number in (1, 2):
        header = write(tmp_path / "system/n.h", f"#define N {number}")
        assert value(source, cflags=["-MMD", "-isystem", header.parent]) == number


def test_a_large_object_that_keeps_its_size_and_date_is_linked_again(tmp_path):
    source = module(tmp_path / "a.cpp", "table[1 << 19]", 'extern "C" int table[];')
    for number in (1, 2):
        write(tmp_path / "n.c", f"int table[1 << 20] = {{[1 << 19] = {number}}};")
        subprocess.run(["gcc", "-c", "n.c"], cwd=tmp_path, check=True)
        backdate(tmp_path / "n.o")
        assert value(source, ldflags=[tmp_path / "n.o"]) == number

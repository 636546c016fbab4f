"""Scripts that call warpstat.main, on the host and on the simulated GPU."""

import csv
import json
from pathlib import Path

import pytest
from conftest import Script

import warpstat

SCALE = """
    @warpstat.benchmark(n=[100, 300], flops=lambda n: n)
    def scale(n):
        x = np.random.rand(n).astype(np.float32)
        return (x, 2.0), {"multiply": np.multiply, "add": lambda x, factor: x + x}
"""


def test_a_run_has_the_whole_command_line(script: Script) -> None:
    script.write(SCALE)
    assert script.run("list", "*/add/*", "--set", "n=2^4").stdout == "scale/n=16/add/host\n"
    assert "4 ok, 0 wrong" in script.run("check").stdout
    rows = script.collect_rows()
    assert [row["status"] for row in rows.values()] == ["ok"] * 4
    assert rows["scale/n=300/add/host"]["reference"] == "multiply"
    assert "constant-inputs" not in rows["scale/n=300/add/host"]["flags"]
    run_directory = script.directory / "results/latest"
    with (run_directory / "summary.csv").open() as file:
        assert list(rows["scale/n=300/add/host"]) == next(csv.reader(file))
    assert {"Python", "NumPy"} <= set(
        json.loads((run_directory / "run.json").read_text())["libraries"]
    )
    assert "no measurement matches" in script.run("run", "absent", status=2).stderr


def test_shapes_replace_the_declared_values(script: Script) -> None:
    script.write(SCALE)
    (script.directory / "sizes.csv").write_text("label,n,count\nsmall,7,3\nlarge,500,1\n")
    rows = script.collect_rows("*/add/*", "--shapes", "sizes.csv")
    assert list(rows) == ["scale/n=7/add/host", "scale/n=500/add/host"]
    small, large = rows.values()
    assert small["sum_mean_ns"] == pytest.approx(3 * small["mean_ns"] + large["mean_ns"])


def test_the_command_runs_a_script_and_reads_its_run(script: Script) -> None:
    script.write(SCALE)
    assert "no built-in cases" in script.run_python("-m", "warpstat", "run", status=2).stderr
    script.run_python("-m", "warpstat", "run", "--rounds", "2", "bench.py", "--no-plots")
    assert (
        "multiply"
        in script.run_python("-m", "warpstat", "report", "results/latest", "--no-plots").stdout
    )


def test_a_script_without_main_is_refused(script: Script) -> None:
    script.write(SCALE)
    script.path.write_text(script.path.read_text().replace("warpstat.main()", ""))
    assert "bench.py must call warpstat.main()" in script.run("check", status=2).stderr


def test_an_output_argument_on_the_device_is_overwritten_and_not_read(script: Script) -> None:
    script.use_simulated_gpu()
    script.write("""
        import cupy

        @warpstat.benchmark
        def case():
            x = cupy.asarray(np.random.rand(50))
            return (x, -x), {"a": np.negative, "b": np.negative, "idle": lambda x, out: out}
    """)
    rows = script.collect_rows("case", "--scope=kernel,batch", status=1)
    for row in rows.values():
        assert row["status"] == ("wrong" if row["implementation"] == "idle" else "ok"), row
    manifest = json.loads((script.directory / "results/latest/run.json").read_text())
    assert {(m["read_bytes"], m["written_bytes"]) for m in manifest["measurements"]} == {(400, 400)}


def test_the_command_compiles_a_c_file_with_the_bundled_library(script: Script) -> None:
    (script.directory / "idle.c").write_text(
        "#include <warpstat.h>\nstatic void idle(ws_call *call) {}\n"
        'WS_BENCHMARK(mine) { ws_measure(state, "idle", idle, NULL); }\n'
    )
    script.environment["XDG_CACHE_HOME"] = str(script.directory)
    assert "idle/host" in script.run_python("-m", "warpstat", "list", "idle.c").stdout


def test_parameters_keep_their_python_values(script: Script) -> None:
    script.write("""
        @warpstat.benchmark(dtype=[np.float16], shape=[(2, 3)], causal=True, p=[0, 0.5], mode="7")
        def case(**params):
            print("params", params)
            return (), {"a": lambda: None}
    """)
    process = script.run("list")
    assert "case/dtype=float16,shape=2x3,causal=True,p=0.5,mode=7/a/host" in process.stdout
    expected = (
        "{'dtype': <class 'numpy.float16'>, 'shape': (2, 3), 'causal': True, 'p': 0, 'mode': '7'}"
    )
    assert expected in process.stderr
    process = script.run("check", "--set", "dtype=int4", status=1)
    assert "dtype cannot be int4; it is one of float16" in process.stdout


def test_bad_declarations_are_refused_at_once() -> None:
    with pytest.raises(TypeError, match=r"cannot take \['m'\]"):
        warpstat.benchmark(m=[1])(lambda n: None)
    with pytest.raises(ValueError, match="parameter n needs distinct values"):
        warpstat.benchmark(n=[])
    with pytest.raises(ValueError, match="parameter mode cannot be 'a b'"):
        warpstat.benchmark(mode="a b")
    with pytest.raises(ValueError, match=r"run\.json"):
        warpstat.load(Path(__file__).parent)


def test_each_failure_affects_only_its_rows(script: Script) -> None:
    script.write("""
        import ctypes, sys
        @warpstat.benchmark(n=[1, 2, 3, 4])
        def case(n):
            if n == 2:
                raise ValueError("no such size")
            if n == 3:
                return np.ones(3)
            if n == 4:
                return np.ones(np.random.randint(1, 1000)), {"good": np.copy}
            return np.random.rand(9), {
                "good": np.copy,
                "exits": lambda x: sys.exit(),
                "crashes": lambda x: ctypes.string_at(8),
            }
    """)
    reasons = {
        (row["params"], row["status"], (row["reason"] or "").rpartition("\n")[2][:24])
        for row in script.collect_rows(status=1).values()
    }
    assert reasons == {
        ("n=1", "ok", ""),
        ("n=1", "failed", "SystemExit"),
        ("n=1", "failed", "the worker died: Segment"),
        ("n=2", "failed", "ValueError: no such size"),
        ("n=3", "failed", "the benchmark must retur"),
        ("n=4", "failed", "every call of the benchm"),
    }


def test_new_inputs_expose_a_cached_result_and_captured_weights_agree(script: Script) -> None:
    script.write("""
        @warpstat.benchmark
        def case():
            generator = np.random.default_rng()
            weights, cache = generator.random(50), []

            def return_first_result(x):
                cache.append(x * weights)
                return cache[0].copy()

            return generator.random(50), {
                "a": lambda x: x * weights,
                "b": lambda x: weights * x,
                "cached": return_first_result,
            }
    """)
    statuses = {
        row["implementation"]: row["status"] for row in script.collect_rows(status=1).values()
    }
    assert statuses == {"a": "ok", "b": "ok", "cached": "wrong"}


def test_resume_refuses_an_edited_script(script: Script) -> None:
    script.write(SCALE)
    script.collect_rows()
    script.run("run", "--resume", "--no-plots")
    script.write(SCALE.replace("x + x", "2 * x"))
    assert "another build" in script.run("run", "--resume", status=2).stderr


def test_ab_takes_executable_scripts(script: Script) -> None:
    script.write(SCALE)
    script.run_python(
        "-c",
        "import subprocess as s; assert s.call('./bench.py ab bench.py bench.py "
        "*100/add* --rounds=2 --no-plots --out=ab'.split()) in (0, 1, 3)",
    )
    assert [row["rounds"] for row in warpstat.load(script.directory / "ab/new")] == [2]


def test_device_arrays_get_the_device_scopes_and_streams(script: Script) -> None:
    script.use_simulated_gpu()
    script.write("""
        import cupy
        streams = set()

        def log_stream(x):
            if cupy.Stream.current.ptr not in streams:
                streams.add(cupy.Stream.current.ptr)
                print("stream count", len(streams))
            return (2 * x.T).T

        @warpstat.benchmark
        def case():
            x, y = cupy.asarray(np.random.rand(2, 6, 5))
            return x, {
                "reference": lambda x: x + x,
                "transposed": log_stream,
                "preallocated": lambda x: np.add(x, x, out=y),
                "unwritten": np.empty_like,
            }
    """)
    assert script.run("list", "case/*/reference/*").stdout == "case//reference/kernel\n"
    assert "stream count 16" in script.run("check", "case/*/transposed/*", "--scope=streams").stderr
    rows = script.collect_rows("case", "--scope=kernel,batch,streams", status=1)
    assert len(rows) == 12
    for row in rows.values():
        is_skipped = row["implementation"] == "preallocated" and row["scope"] != "kernel"
        expected = (
            "wrong" if row["implementation"] == "unwritten" else "skipped" if is_skipped else "ok"
        )
        assert row["status"] == expected, row


def test_a_sustained_load_keeps_only_the_latest_outputs(script: Script) -> None:
    script.use_simulated_gpu()
    script.write("""
        import cupy, weakref
        outputs = weakref.WeakValueDictionary()

        def negate(x):
            y = -x
            outputs[id(y)] = y
            assert len(outputs) <= 80
            return y

        @warpstat.benchmark
        def case():
            return cupy.asarray(np.random.rand(99)), {"a": np.negative, "b": negate}
    """)
    rows = script.collect_rows("case/*/b/*", "--scope=sustained", "--rounds=1")
    assert rows["case//b/sustained"]["status"] == "ok"


def test_measure_uses_the_device_and_restores_the_stream(script: Script) -> None:
    script.use_simulated_gpu()
    source = """if True:
        import cupy, numpy as np, time, warpstat
        x = cupy.asarray(np.arange(9.0))
        for scope in (None, "batch"):
            print(*(row["name"] + " " + row["status"] for row in
                    warpstat.measure({"a": np.positive, "b": np.negative}, x, scope=scope)))
        print(warpstat.measure({"closure": lambda: x + x})[0]["scope"], cupy.Stream.current.ptr)
        print(warpstat.measure({"no arrays": lambda: None})[0]["scope"])
        cupy.cuda.runtime.deviceSynchronize = lambda: time.sleep(0.002)
        rows = warpstat.measure({"gpu": lambda: -x, "cpu": lambda: -np.array(x)}, rounds=1)
        print(*(row["mean_ns"] > 2e6 for row in rows if row["implementation"] == "cpu"))
    """
    assert script.run_python("-c", source).stdout.splitlines() == [
        "measure//a/kernel ok measure//b/kernel wrong",
        "measure//a/batch ok measure//b/batch wrong",
        "kernel 0",
        "host",
        "True",
    ]

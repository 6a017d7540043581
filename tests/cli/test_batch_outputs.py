import json
import os
from pathlib import Path

import numpy as np
import pytest

import polyad
from polyad._cli import batch_files


@pytest.fixture
def batch(command):
    for index, name in enumerate("abc"):
        np.save(f"{name}.npy", np.load("x.npy") + index)
    return lambda line: json.loads(command(f"batch {line} --json")[1])


def test_a_rerun_skips_only_what_is_current(batch):
    line = "a.npy b.npy c.npy -o out --rank 1"
    first, second = batch(line), batch(f"{line} --threads 1")
    assert first["outputs"] == ["out/a.npz", "out/b.npz", "out/c.npz"]
    assert (first["skipped"], second["skipped"], second["errors"]) == ([False] * 3, [True] * 3, first["errors"])

    times = os.stat("a.npy")
    np.save("a.npy", np.load("x.npy") + 9)
    os.utime("a.npy", ns=(times.st_atime_ns, times.st_mtime_ns))
    Path("out/b.npz").write_bytes(Path("out/b.npz").read_bytes()[:-100])
    assert batch(line)["skipped"] == [False, False, True]
    assert polyad.load_model("out/a.npz").error == polyad.cp(np.load("a.npy"), 1).error
    assert batch(f"{line} --seed 1")["skipped"] == [False] * 3


def test_a_changed_start_is_not_skipped(batch):
    for seed in (0, 1):
        polyad.cp(np.load("x.npy") + seed, 1).save("start.npz")
        assert batch("a.npy b.npy -o out --rank 1 --init start.npz --fixed-modes 0")["skipped"] == [False] * 2


def test_the_model_of_an_input_that_now_fails_is_set_aside(batch):
    batch("a.npy b.npy -o out --rank 1")
    Path("a.npy").write_text("broken")
    record = batch("a.npy b.npy -o out --rank 1")
    assert "out/a.npz.stale" in record["failures"]["0"]
    assert (record["outputs"], sorted(os.listdir("out"))) == ([None, "out/b.npz"], ["a.npz.stale", "b.npz"])


def test_bad_options_are_one_line_and_move_nothing(batch, command):
    batch("a.npy b.npy -o out --rank 1")
    status, out, err = command("batch a.npy b.npy -o out --rank 0")
    assert (status, out, err.count("\n"), sorted(os.listdir("out"))) == (1, "", 1, ["a.npz", "b.npz"])


def test_inputs_with_one_stem(batch):
    os.mkdir("d")
    np.save("d/a.npy", np.load("b.npy"))
    np.save("d_a.npy.npy", np.load("c.npy"))
    record = batch("a.npy d/a.npy d_a.npy.npy a.npy -o out --tucker 2")
    assert len(os.listdir("out")) == 3
    assert [polyad.load_model(path).error for path in record["outputs"]] == record["errors"]


@pytest.mark.parametrize("later", ["valid", "broken", "absent"])
def test_a_later_command_keeps_the_model_of_another_file(batch, later):
    batch("a.npy b.npy -o out --rank 1")
    before = Path("out/a.npz").read_bytes()
    os.mkdir("day2")
    if later != "absent":
        Path("day2/a.npy").write_bytes(Path("c.npy").read_bytes() if later == "valid" else b"broken")
    record = batch("day2/a.npy c.npy -o out --rank 1")
    assert ("No such file" if later == "absent" else "not from this file") in record["failures"]["0"]
    assert (record["outputs"], Path("out/a.npz").read_bytes()) == ([None, "out/c.npz"], before)


def test_only_a_named_output_replaces_any_model(batch, command):
    np.save("stack.npy", [np.load("a.npy")])
    for name in ("a", "stack"):
        command(f"cp x.npy --rank 2 -o {name}.npz")
        assert "not from this file" in "".join(command(f"batch {name}.npy --rank 1 -o .")[1:])
        assert polyad.load_model(f"{name}.npz").rank == 2
        assert batch(f"{name}.npy --rank 1 -o {name}.npz")["outputs"] == [f"{name}.npz"]


def test_inputs_and_outputs_may_move_together(batch):
    batch("a.npy b.npy -o out --rank 1")
    for name in ("a.npy", "b.npy", "out"):
        os.renames(name, f"moved/{name}")
    assert batch("moved/a.npy moved/b.npy -o moved/out --rank 1 --seed 1")["failures"] == {}


def test_data_is_never_overwritten(batch, command):
    np.savez("a.npz", x=np.load("a.npy"))
    before = Path("a.npz").read_bytes()
    assert "same file as the input" in command("batch a.npz b.npy -o . --rank 1")[2]
    assert "is not a model" in batch("a.npy b.npy -o . --rank 1")["failures"]["0"]
    assert Path("a.npz").read_bytes() == before


def test_an_interruption_keeps_the_finished_models(batch, command, monkeypatch):
    def read(path, _):
        if path == "c.npy":
            raise KeyboardInterrupt
        return np.load(path)

    monkeypatch.setattr(batch_files, "read_item", read)
    assert command("batch a.npy c.npy -o out --rank 1 --threads 1")[0] == 130
    assert os.listdir("out") == ["a.npz"]


def test_modes_by_name_past_a_bad_file(batch):
    record = batch("absent.npy b.npy --axes i,j,k --tucker j=2 -o out")
    model = polyad.load_model("out/b.npz")
    assert (list(record["failures"]), model.ranks, model.labels.dims) == (["0"], (6, 2, 8), ("i", "j", "k"))


def test_a_stack_gives_one_file(batch, command):
    np.save("stack.npy", [np.load("a.npy"), np.full((6, 7, 8), np.inf)])
    first, second = (batch("stack.npy --max-error 0.2 -o all.npz") for _ in range(2))
    assert (second["skipped"], second["errors"], list(second["failures"])) == ([True, False], first["errors"], ["1"])
    assert isinstance(polyad.load_model("all.npz"), polyad.TuckerBatch)
    assert "must end in .npz" in command("batch stack.npy --rank 1 -o all.mat")[2]
    assert "must be a folder" in command("batch a.npy b.npy --rank 1 -o all.npz")[2]


@pytest.mark.parametrize("files", ["x.npy y.npy", "stack.npy"])
def test_undetermined_items_are_counted(command, files):
    x, y = np.load("x.npy"), np.load("x.npy")
    y[:3, 3:] = y[3:, :3] = np.nan
    np.save("y.npy", y)
    np.save("stack.npy", [x, y])
    assert "1 of 2 fits are undetermined" in command(f"batch {files} --rank 2")[2]

import json
import subprocess
import sys

import numpy as np
import pytest

import polyad
import reference as ref

X = ref.planted_cp(0, (6, 7, 8), 2, noise=0.1)  # what x.npy holds


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("x.npy", lambda: None),
        ("f.npy", lambda: np.save("f.npy", np.asfortranarray(X.astype(">f8")))),
        ("a.npz", lambda: np.savez("a.npz", axis=np.arange(6), table=np.eye(2), tensor=X, notes={"a": 1})),
        ("b.npz --variable two", lambda: np.savez_compressed("b.npz", one=X + 1, two=X)),
    ],
)
def test_cp(command, name, write):
    write()
    status, out, err = command(f"cp {name} --rank 2 --json")
    record = json.loads(out)
    assert (status, err, record["shape"], record["converged"]) == (0, "", [6, 7, 8], True)
    assert record["error"] == pytest.approx(polyad.cp(X, 2).error)


def test_text_output_and_warnings(command):
    status, out, err = command("cp x.npy --rank 2 --max-iter 1 --method als --init random --starts 2 --seed 3")
    assert status == 0
    assert "6 x 7 x 8" in out
    assert err.startswith("polyad: warning: the fit reached max_iter=1")


@pytest.mark.parametrize(
    ("options", "ranks"),
    [
        ("--rank 2", [2, 2, 2]),
        ("--rank 2,none,3", [2, 7, 3]),
        ("--ranks 1 2 2", [1, 2, 2]),
        ("--max-error 0.15", [2, 2, 2]),
    ],
)
def test_tucker(command, options, ranks):
    record = json.loads(command(f"tucker x.npy {options} --json")[1])
    assert record["ranks"] == ranks
    assert record["error"] == pytest.approx(polyad.tucker(X, ranks).error)


def test_the_demo_recovers_the_spectra(command):
    assert np.min(list(json.loads(command("demo --json")[1])["cosines"].values())) > 0.999
    assert "emission" in command("demo")[1]


def test_info_through_the_interpreter():
    out = subprocess.run([sys.executable, "-m", "polyad", "info", "--json"], capture_output=True, check=True).stdout
    assert json.loads(out)["Eigen"] == "5.0.1"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("cp absent.npy --rank 2", "No such file"),
        ("cp x.npy", "--rank"),
        ("cp x.npy --rank 0", "rank is 0"),
        ("tucker x.npy --rank 2,2", "one for each mode"),
        ("cp two.npz --rank 2", "a (6, 7, 8), b (6, 7, 8)"),
        ("cp two.npz --rank 2 --variable c", "no numeric variable 'c'"),
        ("cp objects.npy --rank 2", "holds no numbers"),
        ("cp cut.npy --rank 2", "damaged"),
        ("cp cut.npz --rank 2", "damaged"),
    ],
)
def test_an_error_is_one_line(command, tmp_path, line, message):
    np.savez("two.npz", a=X, b=X)
    np.save("objects.npy", X.astype(object))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "x.npy").read_bytes()[:500])
    (tmp_path / "cut.npz").write_bytes((tmp_path / "two.npz").read_bytes()[:500])
    status, out, err = command(line)
    assert status != 0
    assert (out, err.count("\n")) == ("", 1)
    assert message in err


def test_gaps_and_nonneg(command):
    x = ref.with_gaps(0, np.abs(X), 0.2)
    np.save("gaps.npy", x)
    for flag, modes in (("--nonneg", True), ("--nonneg 0,2", (0, 2))):
        record = json.loads(command(f"cp gaps.npy --rank 2 {flag} --json")[1])
        assert (record["error"], record["missing"]) == (polyad.cp(x, 2, nonneg=modes).error, np.isnan(x).mean())


@pytest.mark.parametrize("ranks", ["3", "1-3", "1,2,3", "1 2:3"])
def test_sweep(command, ranks):
    record = json.loads(command(f"sweep x.npy --ranks {ranks} --json")[1])
    assert (record["suggested"], [row["rank"] for row in record["rows"]]) == (2, [1, 2, 3])
    assert "suggested rank: 2" in command(f"sweep x.npy --rank {ranks}")[1]


def test_sweep_holdout(command):
    np.save("mask.npy", np.random.default_rng(0).random(X.shape) < 0.1)
    for option, expected in [("entries", "entries"), ("-1", 2), ("j --axes i,j,k", 1), ("mask.npy", "array")]:
        record = json.loads(command(f"sweep x.npy --rank 3 --json --holdout {option}")[1])
        assert (record["suggested"], record["split_mode"], record["holdout"]) == (2, 0, expected)
    for option, message in [("fibers", "holdout is 'fibers'"), ("absent.npy", "cannot be read"), ("x.npy", "dtype")]:
        status, out, err = command(f"sweep x.npy --rank 3 --holdout {option}")
        assert (status, out, err.count("\n")) == (1, "", 1)
        assert message in err


def test_a_batch_from_a_stack(command):
    np.save("stack.npy", [X, X + 1, X * np.inf])
    status, out, _ = command("batch stack.npy --rank 1 --json")
    record = json.loads(out)
    assert (status, list(record["failures"])) == (1, ["2"])
    assert record["errors"] == [polyad.cp(X, 1).error, polyad.cp(X + 1, 1).error, None]
    assert "x.npy[5]  error" in command("batch x.npy --stacked --tucker 2")[1]


def test_a_batch_of_files_goes_on_past_a_bad_one(command):
    status, out, _ = command("batch absent.npy x.npy --tucker 2,none,2")
    assert status == 1
    assert "absent.npy  failed: [Errno 2] No such file" in out
    assert f"x.npy  error {polyad.tucker(X, (2, None, 2)).error:.6g}" in out
    assert command("batch x.npy --rank 2")[0] == 0


@pytest.mark.parametrize(
    "line", ["sweep x.npy --rank 3-1", "batch x.npy --tucker 2 --nonneg", "batch x.npy x.npy --stacked --rank 1"]
)
def test_a_mistake_in_the_options_has_status_2(command, line):
    status, out, err = command(line)
    assert (status, out, err.count("\n")) == (2, "", 1)

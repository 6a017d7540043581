"""Tensor Toolbox text, FROSTT and CSV: clean, as people save them, and mutated."""

import tracemalloc

import numpy as np
import pytest
import pyttb
import xarray
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import polyad
import reference as ref
from polyad._files.foreign_models import read_foreign_model

DENSE = "tensor\n3\n2 1 2\n1.5\n2\n3\n-4e2\n"
SPARSE = "sptensor\n3\n2 1 2\n4\n1 1 1 1.5\n2 1 1 2\n1 1 2 3\n2 1 2 -4e2\n"
FROSTT = "# note\n1 0 1 1.5\n2 0 1 2\n1 0 2 3\n2 0 2 -4e2\n"
CSV = "who,day,nm,value\nb,1,10,3\nb,1,9,1.5\na,1,9,2\na,1,10,-4e2\n"
KTENSOR = "ktensor\n2\n2 1\n2\n3 2\nmatrix\n2\n2 2\n1 2\n3 4\nmatrix\n2\n1 2\n5 6\n"
X = np.array([[[1.5, 3]], [[2, -400]]])

tensors = arrays.arrays(float, arrays.array_shapes(min_dims=2, max_dims=4, max_side=3), elements=st.floats())


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("text") / "x.tns"


@pytest.fixture(scope="module")
def load(path):
    def load(text, suffix=None, **options):
        file = path.with_suffix(suffix or (".csv" if "value" in text else ".tns"))
        file.write_bytes(text.encode())
        return polyad.load_tensor(file, **options)

    return load


@pytest.mark.parametrize("text", [DENSE, SPARSE, FROSTT, CSV], ids=["dense", "sparse", "frostt", "csv"])
@pytest.mark.parametrize(
    "change",
    [
        str,
        str.rstrip,
        lambda text: "\ufeff" + text,
        lambda text: "\n\n# by me\n" + text + "# end\n\n",
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", " \n\n "),
        lambda text: text.replace(" ", "\t").replace(",", "\t"),
    ],
)
def test_as_people_save_it(load, text, change):
    np.testing.assert_array_equal(load(change(text)), X)


@pytest.mark.parametrize(
    "text",
    [
        CSV.replace(",", ";"),
        CSV.replace(",", ";").replace(".", ","),
        CSV.replace(",", " , "),
        CSV.replace("\n", ",,\n"),
        CSV.replace(",", ",,"),
        "".join(f",{line}\n" for line in CSV.split()),
        CSV.replace("1.5", '"1,5"'),
        "My results,,,\n,,,\n" + CSV + ",,,\n",
        "sep=;\n" + CSV.replace(",", ";"),
        "".join('"' + line.replace(",", '","') + '"\n' for line in CSV.split()),
        "".join(f"{number or ''},{line}\n" for number, line in enumerate(CSV.split())),
    ],
)
def test_spreadsheets(load, text):
    expected = xarray.DataArray(X, {"who": ["b", "a"], "day": [1], "nm": [9, 10]}, ["who", "day", "nm"])
    xarray.testing.assert_identical(load(text), expected)


@pytest.mark.parametrize("mark", ";\t")
def test_commas_in_the_names_of_a_table_with_another_delimiter(path, mark):
    file = path.with_suffix(".csv")
    file.write_text("dose, mg;time, h;level, mM\n0,5;1,5;2,5\n0,5;3;4\n".replace(";", mark))
    x = polyad.load_tensor(file)
    assert (x.dims, x["time, h"].values.tolist(), x.values.tolist()) == (("dose, mg", "time, h"), [1.5, 3], [[2.5, 4]])


def test_labels_and_gaps(load):
    x = load("id,place,dose,value\n010,NA,1.0,1\n007,None,0.5,NA\n010,None,1,\n007,NA,.5,4\n")
    assert [list(x[dim].values) for dim in x.dims] == [["010", "007"], ["NA", "None"], [0.5, 1]]
    np.testing.assert_array_equal(x.values.ravel(), [np.nan, 1, np.nan, np.nan, 4, np.nan, np.nan, np.nan])
    assert load("a,b,value\n\u00e9,1,1\ne\u0301,2,1\n").shape == (1, 2)
    renamed = load(CSV, axes=["subject", None, "nm"])
    assert (renamed.dims, list(renamed.subject.values)) == (("subject", "day", "nm"), ["b", "a"])
    with pytest.raises(ValueError, match="cannot reorder"):
        load(CSV, axes=["day", "who", "nm"])
    with pytest.raises(ValueError, match="shape"):
        load(CSV, shape=(2, 2))


@given(tensors)
def test_what_pyttb_writes(path, x):
    for stored in [pyttb.tensor(x), pyttb.tensor(x).to_sptensor(), *([x] if x.ndim == 2 else [])]:
        if not isinstance(stored, pyttb.sptensor) or stored.nnz:
            pyttb.export_data(stored, str(path))
            np.testing.assert_array_equal(polyad.load_tensor(path), x)


@given(tensors, st.randoms(), st.integers(0, 1))
def test_entries_in_any_order(load, x, random, base):
    rows = [[*(str(i + base) for i in index), repr(float(x[index]))] for index in np.ndindex(x.shape)]
    random.shuffle(rows)
    np.testing.assert_array_equal(load("\n".join(map(" ".join, rows))), x)
    np.testing.assert_array_equal(load("\n".join(map(",".join, [[*"abcd"[: x.ndim], "value"], *rows]))), x)


def test_sparse_sizes_and_bases(load):
    np.testing.assert_array_equal(load(FROSTT, ".txt", shape=(3, 2, 2)), np.pad(X, [(0, 1), (0, 1), (0, 0)]))
    assert load("1.0e0 2.0 1 5\n").tolist() == [[[0], [5]]]
    assert load("sptensor\n2\n2 2\n1\n0 1 5\n").tolist() == [[0, 5], [0, 0]]
    assert load("sptensor indices-start-at-zero\n2\n2 2\n1\n1 1 5\n").tolist() == [[0, 0], [0, 5]]
    assert load("sptensor\n2\n1 2\n0\n").tolist() == [[0, 0]]
    with pytest.raises(ValueError, match="index 2 in mode 0"):
        load(FROSTT, shape=(1, 1, 2))


def test_files_of_many_blocks(load, rng):
    x = rng.random((30, 30, 30))
    rows = [f"{i} {j} {k} {value}\n" for (i, j, k), value in np.ndenumerate(x)]
    table = "i,j,k,value\n" + "".join(rows).replace(" ", ",")
    for text in ("".join(rows), table, "tensor\n3\n30 30 30\n" + "\n".join(map(str, x.ravel("F"))) + "\n"):
        np.testing.assert_array_equal(load(text), x)
        with pytest.raises(ValueError, match=f"line {text.count(chr(10)) + 1}"):
            load(text + "end\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DENSE + "5\n", "5 values.* needs 4"),
        (DENSE[:-5], "3 values.* needs 4"),
        (DENSE.replace("1.5", "1,5"), "'1,5' on line 4"),
        (DENSE.replace("2 1 2", "2 2"), "line 3, where the sizes"),
        (SPARSE.replace("\n4\n", "\n5\n"), "4 entries, but its header says 5"),
        (SPARSE.replace("2 1 2 -", "3 1 2 -"), "index 3 in mode 0"),
        (FROSTT + "1 0 2 7\n", "1 0 2 more than once"),
        (FROSTT + "1 0 7\n", "3 numbers on line 6"),
        (FROSTT + "1.5 0 1 7\n", "1.5 as an index"),
        (FROSTT + "-1 0 1 7\n", "index -1"),
        (CSV + "a,1,9.0,7\n", "more than once, on lines 4 and 6"),
        (CSV + "Total,,,7\n", "no label in column 'day' on line 6"),
        (CSV + "c,1,9,<0.1\n", "'<0.1' on line 6"),
        (CSV + "c,1,9,1,5\n", "5 cells on line 6"),
        (CSV.replace("1.5", '"1,500"'), "decimals or thousands"),
        (CSV.replace("day", "who"), "repeated"),
        ("value,1,9,2\nb,1,9,3\n", "no header"),
        ("a,b,value\n", "no entries"),
        (CSV.replace("day", ""), "no name for column 2"),
        ("a,b,mean,value\n" + "".join(f"{i % 5},{i // 5},{i}.5,1\n" for i in range(25)), "every line in column 'mean'"),
        ("a,b,mean,value\n" + "".join(f"{i % 5},{i // 5},{i % 23}.5,1\n" for i in range(25)), "tells no two lines"),
        ("a,b,sex,value\n" + "".join(f"{i % 6},{i // 6},{'fm'[i % 2]},1\n" for i in range(24)), "'sex', that tells no"),
        (
            "value,a,b,c\n" + "".join(f"{i * i % 17},{i % 3},{i // 3 % 3},{i // 9}\n" for i in range(27)),
            "values in column 'value'",
        ),
        ("a;b;value\n1;1;950\n1;2;1.500\n2;1;12.250\n", "point may mark decimals or thousands"),
        ("a,b,value\n" + "".join(f"1.{i},{i},1\n" for i in range(1, 11)), "1.1, 1.9 and 1.10"),
        ("value,400,410\na,1,2\n", "wide table"),
    ],
)
def test_refusals(load, text, message):
    with pytest.raises(ValueError, match=rf"x\.(tns|csv) .*{message}"):
        load(text)


@pytest.mark.parametrize(
    "text",
    [
        "1 1 1 1\n100000 100000 100000 2\n",
        "sptensor\n3\n100000 100000 100000\n1\n1 1 1 1\n",
        "tensor\n3\n100000 100000 100000\n1\n",
        "a,b,c,d,e,f,g,value\n" + "".join(f"{i // 2}," * 6 + f"{i % 99},1\n" for i in range(400)),
    ],
    ids=["frostt", "sparse", "dense", "csv"],
)
def test_too_large_is_refused_before_allocation(load, text):
    load(CSV)
    tracemalloc.start()
    try:
        with pytest.raises(MemoryError, match=r"x\.(tns|csv) is too large: a dense array of shape"):
            load(text)
        assert tracemalloc.get_traced_memory()[1] < 4e6
    finally:
        tracemalloc.stop()


PIECES = [
    *(bytes([byte]) for byte in b'019 \n\r\t,;".-e#_\0\xff\x0c'),
    *(word.encode() for word in ("", "nan", "inf", "1e999", "9" * 19, "9" * 30, "²", "٣", "\u2028", "matrix")),
]


@pytest.mark.parametrize(
    "text", [DENSE, SPARSE, FROSTT, CSV, KTENSOR], ids=["dense", "sparse", "frostt", "csv", "ktensor"]
)
@settings(max_examples=250)
@given(st.lists(st.tuples(st.integers(0, 99), st.integers(0, 6), st.sampled_from(PIECES)), min_size=1, max_size=4))
def test_a_mutated_file_loads_or_is_refused_with_a_reason(path, text, edits):
    data = bytearray(text.encode())
    for place, length, piece in edits:
        place %= len(data) + 1
        data[place : place + length] = piece
    file = path.with_suffix(".csv" if text is CSV else ".tns")
    file.write_bytes(data)
    try:
        (read_foreign_model if text is KTENSOR else polyad.load_tensor)(file)
    except (ValueError, MemoryError) as error:
        refusal = error
    else:
        return
    assert str(refusal).startswith(str(file))
    assert refusal.__cause__ is None  # a cause would be an error that no parser foresaw


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("a,b,value\n1,1,950\n1,2,1.500\n", [950, 1.5]),
        ("a;b;value\n1;1;950.000\n1;2;1.500\n", [950, 1.5]),
        ("a;b;value\n1;1;950\n1;2;1.500\n1;3;0.250\n", [950, 1.5, 0.25]),
    ],
)
def test_a_point_is_decimal_where_the_table_shows_it(load, text, values):
    assert np.ravel(load(text)).tolist() == values


@pytest.mark.parametrize("share", [0.3, 0.6, 0.9])
def test_counts_with_gaps_are_not_taken_for_labels(load, share):
    rng = np.random.default_rng(0)
    x = ref.with_gaps(0, rng.poisson(2, (8, 7, 3)).astype(float), 1 - share)
    lines = (f"{i},{j},{k},{x[i, j, k]:.0f}\n" for i, j, k in np.argwhere(~np.isnan(x)))
    np.testing.assert_array_equal(load("a,b,c,value\n" + "".join(lines)), x)


def test_designs_in_which_a_column_follows_from_the_others(load):
    square = "".join(f"{i % 6},{i // 6},{(i + i // 6) % 6},{i}.5\n" for i in range(36))
    assert load("subject,period,treatment,value\n" + square).shape == (6, 6, 6)
    rankings = "".join(f"{i // 8},{i // 4 % 2},{i % 4},{(i + i // 4) % 4}\n" for i in range(39))
    assert load("judge,day,item,value\n" + rankings).shape == (5, 2, 4)


@pytest.mark.parametrize("other", ["ann", "Ann.", "Ａｎｎ"])
def test_a_label_spelled_in_two_ways_is_refused(load, other):
    lines = [f"{name},{day},{day + 0.5}\n" for name in ("Ann", "Bob", "Cy") for day in range(4)]
    lines[2] = lines[2].replace("Ann", other)
    with pytest.raises(ValueError, match=f"'Ann' and '{other}' in column 'name'"):
        load("name,day,value\n" + "".join(lines))


def test_labels_that_differ_in_case_are_two_if_they_meet(load):
    lines = [f"{genes},{day},{day + 0.5}\n" for genes in ("AA", "Aa", "aa") for day in range(4)]
    assert load("genes,day,value\n" + "".join(lines[1:])).shape == (3, 4)

"""Files that polyad 0.1 wrote. Every later version must read these values from them, so never write them again."""

from pathlib import Path

import numpy as np
import pytest

import polyad


def load(stem):
    return polyad.load_model(Path(__file__).parent / "fixtures" / f"{stem}_v1.npz")


def lists(arrays):
    return [array.tolist() for array in arrays]


def test_cp():
    model = load("cp")
    assert model.weights.tolist() == [25.76026389558767, 8.384790531436446]
    assert lists(model.factors) == [
        [
            [0.5252401941529233, 0.8213571673075473],
            [0.5110237188325438, 0.5704142387007197],
            [0.6804244978223202, 0.0],
            [0.0, 0.0],
        ],
        [
            [0.5635687555349345, 0.3241158439419563],
            [0.6746867297613348, 0.8332922873912567],
            [0.4766425017439811, -0.44785364069084055],
        ],
        [[0.7403617012743808, -0.6071766457463041], [0.6722087111054901, 0.7945668762667287]],
    ]
    assert (model.error, model.stop_reason, model.degenerate) == (0.330102350728557, "max_iter", False)
    assert model.history.tolist() == [0.3346012011805823, 0.330102350728557]
    assert model.start_errors.tolist() == [0.330102350728557, 0.432502289833264]
    assert (model.missing, model.empty_slices) == (0.25, ((0, 3),))
    assert (model.nonneg, model.fixed_modes, model.l2) == ((0,), (), 0.01)
    assert model._ridge.tolist() == [0.011942030728486023, 0.05333622873513358]
    assert model.options == {
        "method": "auto",
        "init": "auto",
        "starts": 2,
        "nonneg": [0],
        "l2": 0.01,
        "fixed_modes": [],
        "tol": 1e-08,
        "factor_tol": None,
        "max_iter": 2,
        "time_limit": None,
        "seed": 0,
    }
    labels = model.labels
    assert (labels.dims, labels.units) == (("sample", "emission", "day"), ("", "nm", ""))
    assert [values.dtype for values in labels.coords] == ["O", "f8", "M8[s]"]
    assert lists(labels.coords[:2]) == [["a", "b", "ç", "d"], [300.0, 310.5, 320.0]]
    assert labels.coords[2].astype(int).tolist() == [1799020800, 1799107200]
    assert [(name, mode, values.tolist()) for name, mode, values, _ in labels.auxiliary] == [
        ("site", 0, [("n", 1), None, 2.5, "s"])
    ]


def test_tucker():
    model = load("tucker")
    assert model.core.ravel().tolist() == [
        14.351232144439612,
        -1.2666641360320838,
        13.523362708325426,
        4.7896182451416225,
        17.734550900984612,
        -1.4579263068568586,
        12.912566911884428,
        -1.5885391043038908,
    ]
    assert np.array_equal(model.factors[0], np.eye(4))
    assert lists(model.factors[1:]) == [
        [
            [0.5346889560606022, 0.8282347640329922],
            [0.7040038470007635, -0.326790062064731],
            [0.46742518510982, -0.4552311841064309],
        ],
        [[0.6790888775297101], [0.7340560580878264]],
    ]
    assert (model.error, model.stop_reason, model.n_iter) == (0.40621704124529984, "max_iter", 2)
    assert (model.ranks, model.compression_ratio, model.labels) == ((4, 2, 1), 0.1875, None)
    assert model.options == {
        "ranks": [None, 2, 1],
        "max_error": None,
        "tol": 1e-08,
        "factor_tol": None,
        "max_iter": 2,
        "time_limit": None,
    }


def test_cp_batch():
    batch = load("cp_batch")
    assert batch.failures == {1: "x[0, 0] is infinite; every entry must be finite, or NaN if it is missing"}
    with pytest.raises(ValueError, match="item 1"):
        batch[1]
    assert batch.n_iter.tolist() == [2, 0, 2, 2]
    models = [batch[0], batch[2], batch[3]]
    assert [model.error for model in models] == [0.4288638636359744, 0.4041418665744347, 0.06436863134261567]
    assert lists(model.weights for model in models) == [
        [12.475995063781738],
        [14.219279510711974],
        [17.451139450073242],
    ]
    assert [model.factors[0].dtype for model in models] == ["f4", "c16", "f4"]
    assert [model.labels and model.labels.dims for model in models] == [
        ("sample", "emission"),
        None,
        ("sample", "emission"),
    ]
    assert lists(batch[3].factors) == [
        [[0.78924560546875], [0.6140776872634888]],
        [[0.5671975612640381], [0.8060234189033508], [0.1691543161869049]],
    ]
    assert batch[3].history.tolist() == [0.07123775490123772, 0.06436863134261567]
    assert batch[3].start_errors.tolist() == [0.06436863134261567, 0.06436863134261567]
    assert batch[3]._ridge.tolist() == [0.01012170073684451]


def test_tucker_batch():
    batch = load("tucker_batch")
    assert [model.ranks for model in batch] == [(2, 2), (2, 2), (2, 2), (1, 1)]
    assert batch.errors.tolist() == [
        2.2918882391229935e-16,
        3.6957207801667606e-16,
        2.435762133334428e-16,
        2.866583523299506e-16,
    ]
    assert [model.stop_reason for model in batch] == ["exact", "exact", "exact", "exact"]
    assert batch[1].core.tolist() == [
        [14.376440077752923, -2.7992309470353445e-15],
        [2.9122252969891085e-15, 6.349643351463105],
    ]
    assert lists(batch[3].factors) == [
        [[0.577350269189626], [0.5773502691896256], [0.5773502691896257]],
        [[0.7071067811865476], [0.7071067811865476]],
    ]
    assert batch[2].labels.dims == ("emission", "day")

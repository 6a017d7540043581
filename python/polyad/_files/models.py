"""Saving and loading models. The formats are imported at the first call, to keep ``import polyad`` quick."""

from typing import Any

from .._base.atomic import FilePath, as_path, replacing
from .._models.batch import Batch, CPBatch, TuckerBatch
from .._models.cp import CPModel
from .._models.model import Model
from .._models.tucker import TuckerModel


def save(result: Model | Batch[Any], path: FilePath) -> None:
    from .foreign_models import write_matlab, write_tensor_toolbox
    from .saved.npz import write_npz

    path = as_path(path, "path")
    export: Any = {".mat": write_matlab, ".tns": write_tensor_toolbox, ".txt": write_tensor_toolbox}.get(
        path.suffix.lower()
    )
    if export and isinstance(result, Batch):
        raise ValueError(f"path is {path}, and a batch can be saved only as .npz; export its models one by one")
    with replacing(path) as file:
        (export or write_npz)(file, result)


def load_model(path: FilePath) -> CPModel | TuckerModel | CPBatch | TuckerBatch:
    """The model or batch that `save` wrote, exactly as it was. Nothing is unpickled.

    From a MATLAB file or Tensor Toolbox text come the arrays of a model, without a report.

    Raises
    ------
    ValueError
        If the file is damaged, holds no model, or comes from a newer version of polyad.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     polyad.CPModel([2], [[[1], [2]], [[1], [10], [100]]]).save(f"{folder}/model.npz")
    ...     polyad.load_model(f"{folder}/model.npz")
    CPModel(shape=(2, 3), rank=1)
    """
    from .foreign_models import read_foreign_model
    from .saved.npz import read_npz

    path = as_path(path, "path")
    with open(path, "rb") as file:
        if file.read(2) == b"PK":
            return read_npz(file, path)
    return read_foreign_model(path)

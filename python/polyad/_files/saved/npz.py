"""A whole file: the number of its format, its kind, and the model or batch."""

from pathlib import Path
from typing import Any, BinaryIO

from ..._models.batch import Batch, CPBatch, TuckerBatch
from ..._models.cp import CPModel
from ..._models.model import Model
from ..._models.tucker import TuckerModel
from .archive import reading, writing
from .batch import read_batch, write_batch
from .model import read_model, write_model

type Saved = CPModel | TuckerModel | CPBatch | TuckerBatch

FORMAT = 1  # it rises only when an older reader would misread a file; readers ignore members that they do not know


def write_npz(file: BinaryIO, result: Model | Batch[Any], receipt: str | None = None) -> None:
    """`receipt` says what the result was made from, for ``polyad batch``."""
    with writing(file) as archive:
        archive.put("polyad_format", FORMAT)
        if receipt is not None:
            archive.put("receipt", receipt)
        kind = "cp" if isinstance(result, CPModel | CPBatch) else "tucker"
        if isinstance(result, Batch):
            archive.put("kind", f"{kind}_batch")
            write_batch(archive, result)
        else:
            archive.put("kind", kind)
            write_model(archive, result)


def read_npz(file: BinaryIO, path: Path) -> Saved:
    with reading(file, path) as archive:
        version = archive.scalar("polyad_format", "i") if "polyad_format" in archive else None
        if version == FORMAT:
            kind = archive.scalar("kind", "U")
            if kind not in ("cp", "tucker", "cp_batch", "tucker_batch"):
                raise ValueError(f"kind is {kind!r}")
            return (read_batch if kind.endswith("_batch") else read_model)(archive, kind.startswith("cp"))
    if version is not None and version > FORMAT:
        raise ValueError(
            f"{path} is in format {version}, from a newer polyad; this one reads up to format {FORMAT}, so upgrade it"
        )
    raise ValueError(
        f"{path} is not a saved polyad model, or is damaged: it has no valid polyad_format; "
        "polyad.load_tensor reads tensors"
    )

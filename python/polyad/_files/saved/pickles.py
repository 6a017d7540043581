"""The pickled state of a model or a batch: the members of the saved format, and the attributes that they do not hold.

Labels, options and exceptions are among those attributes, since they may be any Python objects.
"""

from typing import Any

from ..._models.batch import Batch, CPBatch
from ..._models.cp import CPModel
from ..._models.model import Model
from . import version_1_pickles
from .batch import read_records, write_records
from .members import Reader, Writer
from .model import read_numeric_members, write_numeric_members

type State = tuple[dict[str, Any], dict[str, Any]]  # members and attributes

_REPORT = {
    "factors",
    "error",
    "stop_reason",
    "history",
    "start_errors",
    "auto_ridge",
    "degenerate",
    "missing",
    "empty_slices",
}
_CP_IN_MEMBERS = _REPORT | {"weights", "nonneg", "fixed_modes", "l2", "_ridge"}
_TUCKER_IN_MEMBERS = _REPORT | {"core", "_kept_modes", "_input_bytes", "_error_bound"}
_BATCH_IN_MEMBERS = {"_records", "_stacked", "failures", "errors", "converged"}
_RECORDS_ATTRIBUTES = ("stack_labels", "item_labels", "errors")
_INVALID_MODEL_ERRORS = (ValueError, TypeError, AttributeError)


def get_model_state(model: Model) -> State:
    """A model that was edited into something that the format cannot hold has attributes alone."""
    writer, is_cp = Writer(), isinstance(model, CPModel)
    try:
        write_numeric_members(writer, model)
        read_numeric_members(Reader(writer.members), is_cp)
    except _INVALID_MODEL_ERRORS:
        return {}, model._get_attributes()
    in_members = _CP_IN_MEMBERS if is_cp else _TUCKER_IN_MEMBERS
    return writer.members, {name: value for name, value in vars(model).items() if name not in in_members}


def set_model_state(model: Model, state: State | dict[str, Any]) -> None:
    is_cp = isinstance(model, CPModel)
    if isinstance(state, dict):
        try:
            return set_model_state(model, version_1_pickles.convert_model(state, is_cp))
        except _INVALID_MODEL_ERRORS:
            state = {}, state
    members, attributes = state
    if members:
        vars(model).update(vars(read_numeric_members(Reader(members), is_cp)) | attributes)
    else:
        model._set_attributes(attributes)


def get_batch_state(batch: Batch[Any]) -> State:
    writer, records = Writer(), batch._records
    write_records(writer, records, isinstance(batch, CPBatch))
    attributes = {name: value for name, value in vars(batch).items() if name not in _BATCH_IN_MEMBERS}
    return writer.members, attributes | {"_records": {name: getattr(records, name) for name in _RECORDS_ATTRIBUTES}}


def set_batch_state(batch: Batch[Any], state: State | dict[str, Any]) -> None:
    is_cp = isinstance(batch, CPBatch)
    members, attributes = version_1_pickles.convert_batch(state, is_cp) if isinstance(state, dict) else state
    records = read_records(Reader(members), is_cp)
    for name in _RECORDS_ATTRIBUTES:
        setattr(records, name, attributes["_records"][name])
    Batch.__init__(batch, records)
    vars(batch).update(attributes, _records=records)

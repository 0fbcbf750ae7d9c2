"""The columns beside labels and scores: weights, confidences, and those that a result is sliced by."""

from collections.abc import Collection

from fastmetrics.core.arrays import Floats
from fastmetrics.core.errors import Fix, InputError
from fastmetrics.core.messages import note
from fastmetrics.io.predictions.label_columns import TableOptions, column_fix
from fastmetrics.io.roles import Reading, Role, find_name
from fastmetrics.io.tables import Table

WEIGHT = Role("weight", ("sample_weight sample_weights", "weight weights"))
CONFIDENCE = Role("confidence", ("confidence confidences conf",))


def weight_field(reading: Reading, options: TableOptions, labels: Collection[str] = ()) -> int | None:
    """It is set aside before the scores are looked for. A weight may be a sample's mass, so the name is not enough."""
    names = reading.fields.names
    of_classes = [field for name in (*options.score_columns, *labels) for field in find_name(names, name)]
    fields = WEIGHT.candidates(names, [*reading.found.values(), *of_classes])
    if fields and "weight" not in options.given:
        raise InputError(
            f"{reading.fields.source} has the unused {reading.fields.noun} {names[fields[0]]!r}, which could change "
            "the result",
            Fix("if each sample counts that much", weight_column=names[fields[0]]),
            Fix("to leave it out", weight_column=None),
        )
    chosen = None if options.given.get("weight") is None else reading.named(str(options.given["weight"]))
    if chosen is not None:
        reading.assign("weight", chosen)
    for number, field in enumerate(set(fields) - {chosen}):
        reading.assign("left out" + " too" * number, field)
    return chosen


def numbers_in(table: Table, column: int | None) -> Floats | None:
    return None if column is None else table.numbers([column])[:, 0]


def slice_columns(reading: Reading, names: list[str]) -> dict[str, int]:
    """A result may also be sliced by a column that has a role."""
    columns = {name: reading.named(name) for name in names}
    for name, column in columns.items():
        if column in reading.unused:
            reading.assign(f"by {name}", column)
    return columns


def usual_confidence(table: Table, reading: Reading, classes: int) -> Floats | None:
    """Of the predicted labels, if a column is named so and can be nothing else."""
    fields = CONFIDENCE.candidates(table.names, reading.found.values())
    if not fields or "pred" not in reading.found or not table.is_numeric(fields[0]):
        return None
    low, high = table.ranges(fields)[fields[0]]
    if not (0.5 if classes == 2 else 0) <= low <= high <= 1:
        cause = f"there is no calibration: {table.names[fields[0]]!r} runs from {low:g} to {high:g}"
        is_a_share = low >= 0 and high <= 1
        note(cause, *[column_fix("confidence", table.names[fields[0]]).used("if it is each label's")] * is_a_share)
        return None
    reading.assign("confidence", fields[0])
    return numbers_in(table, fields[0])

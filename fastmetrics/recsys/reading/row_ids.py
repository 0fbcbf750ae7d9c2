"""Files with the id of each row of the user or the item factors."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from fastmetrics.io import frames
from fastmetrics.io.id_lists import read_labels
from fastmetrics.recsys.reading.interaction_roles import ROLES


def read_row_ids(path: Path, role: str) -> NDArray[Any]:
    usual = tuple(name for name in ROLES[role].usual if "idx" not in name)
    named = replace(ROLES[role], usual=(*usual, "org_id raw_id original_id"), likely=f"ids?|token|{role}s|{role}_ids")
    return frames.id_array(read_labels(path, named))

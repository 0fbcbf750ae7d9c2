"""A recommender's factors: each in a file of its own, or together in a saved model."""

from pathlib import Path
from typing import NamedTuple

from fastmetrics.core import arrays, checks
from fastmetrics.core.arrays import Array
from fastmetrics.io.bundles import Bundle, described
from fastmetrics.io.roles import Given, Reading, Role, keeping, keys_fix, report


def _in_a_checkpoint(whose: str, what: str) -> str:
    """As in user_embedding.weight and model.embedding_user.weight."""
    return f"(.*_)?({whose}s?_({what})|({what})_{whose}s?)(_weight)?"


_FACTORS = "factors?|emb(ed(ding)?)?s?|vectors?"
ROLES = {
    "users": Role("users", ("user_factors", "users"), likely=_in_a_checkpoint("user", _FACTORS)),
    "items": Role("items", ("item_factors", "items"), likely=_in_a_checkpoint("item", _FACTORS)),
    "item_bias": Role("item_bias", ("item_bias item_biases",), likely=_in_a_checkpoint("item", "bias(es)?")),
}


class Factors(NamedTuple):
    users: Array
    items: Array
    item_bias: Array | None


def read_factors(users: Path, items: Path, item_bias: Path | None, keys: Given) -> Factors:
    """Without a file of its own, a bias that is saved beside the item factors counts."""
    checks.keys(keys, "`keys`", ROLES)
    paths = {"users": users, "items": items, "item_bias": item_bias or items}
    optional = set() if item_bias else {"item_bias"}
    found: dict[str, Array] = {}
    for path in dict.fromkeys(paths.values()):
        with keeping(keys=keys):
            found |= _read(path, [role for role in ROLES if paths[role] == path], optional, keys)
    factors = [arrays.numbers(found[role], str(paths[role]), axes="rows x width") for role in ("users", "items")]
    bias = found.get("item_bias")
    is_column = bias is not None and bias.ndim == 2 and bias.shape[1] == 1  # as an embedding layer holds it
    return Factors(factors[0], factors[1], bias[:, 0] if bias is not None and is_column else bias)


def _read(path: Path, roles: list[str], optional: set[str], keys: Given) -> dict[str, Array]:
    bundle = Bundle.open(path)
    needed = [role for role in roles if role not in optional]
    if len(bundle.names) == 1:
        fields = dict.fromkeys(needed, 0)
        report(path, f"an array of {described(bundle[0])}")
    else:
        reading = Reading(bundle, [ROLES[role] for role in roles], keys, keys_fix)
        reading.require(*needed)
        reading.report(" and ".join(described(bundle[reading.found[role]]) for role in needed))
        fields = reading.found
    return {role: bundle[field] for role, field in fields.items()}

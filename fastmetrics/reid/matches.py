"""Which gallery items match which queries."""

from dataclasses import dataclass

import numpy as np

from fastmetrics.arrays import ArrayLike, Ints
from fastmetrics.identifiers import Identifiers, encode, identifiers
from fastmetrics.primitives.ranking import ItemLists


@dataclass(frozen=True)
class Matches:
    identities: ItemLists
    """The gallery items of each identity, rising. Junk has none."""
    query_identities: Ints
    cameras: tuple[Ints, Ints] | None
    """Of the queries, and of the entries of `identities`."""
    junk: Ints | None
    has_cameras: bool
    """Whether the cameras are the caller's."""

    @classmethod
    def of(
        cls,
        shape: tuple[int, int],
        query_ids: ArrayLike,
        gallery_ids: ArrayLike,
        query_cams: ArrayLike | None,
        gallery_cams: ArrayLike | None,
        junk_id: int | str | None,
    ) -> "Matches":
        if (query_cams is None) != (gallery_cams is None):
            raise ValueError("query_cams and gallery_cams go together; give both, or neither")

        def both(kind: str, of_queries: ArrayLike, of_gallery: ArrayLike) -> dict[str, Identifiers]:
            query, gallery = f"query_{kind}", f"gallery_{kind}"
            return {
                query: identifiers(of_queries, query, shape[0], "queries"),
                gallery: identifiers(of_gallery, gallery, shape[1], "gallery items"),
            }

        distinct, ids = encode(both("ids", query_ids, gallery_ids))
        cams = None if query_cams is None else encode(both("cams", query_cams, gallery_cams))[1]
        return cls._grouped(distinct, ids, cams, junk_id, cams is not None)

    @classmethod
    def among(cls, count: int, ids: ArrayLike, cams: ArrayLike | None, junk_id: int | str | None) -> "Matches":
        """Each item against the others. Without cameras, each gets its own, which removes it from its own ranking."""
        distinct, (codes,) = encode({"ids": identifiers(ids, "ids", count, "embeddings")})
        own = np.arange(count)
        if cams is not None:
            _, (own,) = encode({"cams": identifiers(cams, "cams", count, "embeddings")})
        return cls._grouped(distinct, [codes, codes], [own, own], junk_id, cams is not None)

    @classmethod
    def _grouped(
        cls, distinct: Identifiers, ids: list[Ints], cams: list[Ints] | None, junk_id: int | str | None, given: bool
    ) -> "Matches":
        identities = ItemLists.grouping(ids[1], len(distinct))
        junk = None
        if junk_id is not None and (found := _positions_of(junk_id, distinct)).size:
            junk = np.flatnonzero(ids[1] == found[0])
            identities = identities.where(ids[1][identities.items] != found[0])
        return cls(identities, ids[0], None if cams is None else (cams[0], cams[1][identities.items]), junk, given)

    @property
    def same_id_counts(self) -> Ints:
        return self.identities.lengths[self.query_identities]

    def lists(self, rows: slice) -> tuple[ItemLists, ItemLists]:
        """For these queries: their matches, and all the gallery items of their identity."""
        entries = self.identities.entries_of(self.query_identities[rows])
        same_id = ItemLists(entries.starts, self.identities.items[entries.items])
        if self.cameras is None:
            return same_id, same_id
        other_camera = self.cameras[1][entries.items] != np.repeat(self.cameras[0][rows], entries.lengths)
        return same_id.where(other_camera), same_id


def _positions_of(junk_id: int | str, distinct: Identifiers) -> Ints:
    """Ids read from file names are often strings, so -1 and "-1" mean the same junk."""
    if distinct.dtype.kind in "UT":
        return np.flatnonzero(distinct == str(junk_id))
    return np.flatnonzero((distinct.astype(str) if isinstance(junk_id, str) else distinct) == junk_id)

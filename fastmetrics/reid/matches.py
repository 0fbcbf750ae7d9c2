"""Which gallery items match which queries."""

from dataclasses import dataclass

import numpy as np

from fastmetrics.core.arrays import ArrayLike, Ints
from fastmetrics.core.identifiers import Identifiers, encode, identifiers, position_of
from fastmetrics.primitives.ranking import ItemLists
from fastmetrics.reid.options import Options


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
    items: int
    """Of the whole gallery, also where this is one shard of it."""
    junk_count: int
    """Likewise."""

    @classmethod
    def of(
        cls,
        shape: tuple[int, int],
        query_ids: ArrayLike,
        gallery_ids: ArrayLike,
        query_cams: ArrayLike | None,
        gallery_cams: ArrayLike | None,
        options: Options,
    ) -> "Matches":
        if (query_cams is None) != (gallery_cams is None):
            raise ValueError("query_cams and gallery_cams go together; give both, or neither")

        def both(kind: str, of_queries: ArrayLike, of_gallery: ArrayLike) -> dict[str, Identifiers]:
            query = f"query_{kind}"
            gallery = f"gallery_{kind}"
            return {
                query: identifiers(of_queries, query, shape[0], "queries"),
                gallery: identifiers(of_gallery, gallery, shape[1], "gallery items"),
            }

        distinct, ids = encode(both("ids", query_ids, gallery_ids), options.compare_ids)
        cams = None if query_cams is None else encode(both("cams", query_cams, gallery_cams), options.compare_ids)[1]
        return cls._grouped(distinct, ids, cams, options, cams is not None)

    @classmethod
    def among(cls, count: int, ids: ArrayLike, cams: ArrayLike | None, options: Options) -> "Matches":
        """Each item against the others. Without cameras, each gets its own, which removes it from its own ranking."""
        distinct, (codes,) = encode({"ids": identifiers(ids, "ids", count, "embeddings")}, options.compare_ids)
        own = np.arange(count)
        if cams is not None:
            _, (own,) = encode({"cams": identifiers(cams, "cams", count, "embeddings")}, options.compare_ids)
        return cls._grouped(distinct, [codes, codes], [own, own], options, cams is not None)

    @classmethod
    def _grouped(
        cls, distinct: Identifiers, ids: list[Ints], cams: list[Ints] | None, options: Options, given: bool
    ) -> "Matches":
        identities = ItemLists.grouping(ids[1], len(distinct))
        junk = None
        junk_id = options.junk_id
        code = None if junk_id is None else position_of(junk_id, "the junk option", distinct, options.compare_ids)
        if code is not None:
            junk = np.flatnonzero(ids[1] == code)
            identities = identities.where(ids[1][identities.items] != code)
        cameras = None if cams is None else (cams[0], cams[1][identities.items])
        return cls(identities, ids[0], cameras, junk, given, len(ids[1]), 0 if junk is None else len(junk))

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

"""Which gallery items match which queries."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastmetrics.core.arrays import ArrayLike, Ints
from fastmetrics.core.identifiers import Identifiers, encode, identifiers, position_of
from fastmetrics.primitives.matching import REMOVED, Labels
from fastmetrics.primitives.ranking import ItemLists
from fastmetrics.reid.options import Options


class Groups(NamedTuple):
    """The gallery by identity, from which lists of matches are made."""

    identities: ItemLists
    """The items of each identity, rising. Junk has none."""
    cameras: Ints | None
    """Of the entries of `identities`."""
    junk: Ints | None


@dataclass(frozen=True)
class Matches:
    labels: Labels
    """Of the queries, and of the gallery or those of its items that are in `numbers`."""
    has_cameras: bool
    """Whether the cameras are the caller's."""
    items: int
    """Of the whole gallery, also where this is one shard of it."""
    junk_count: int
    """Likewise."""
    numbers: Ints | None = None
    """For a sharded gallery, the labelled items' places in the whole."""
    own_junk: Ints | None = None
    """Likewise, those of this shard's junk."""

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
        of_queries, of_gallery = ids
        sizes = np.bincount(of_gallery, minlength=len(distinct))
        junk_count = 0
        if options.junk_id is not None:
            code = position_of(options.junk_id, "the junk option", distinct, options.compare_ids)
            if code is not None:
                of_gallery = np.where(of_gallery == code, REMOVED, of_gallery)
                junk_count = int(sizes[code])
                sizes[code] = 0
        labels = Labels(of_queries, of_gallery, None if cams is None else (cams[0], cams[1]), sizes[of_queries])
        return cls(labels, given, len(of_gallery), junk_count)

    @functools.cached_property
    def groups(self) -> Groups:
        of_queries, of_gallery, cameras, _ = self.labels
        count = max(of_queries.max(initial=0), of_gallery.max(initial=0)) + 1
        with_junk = ItemLists.grouping(of_gallery - REMOVED, count + 1)
        junk = with_junk.items[: with_junk.starts[1]]
        starts, items = with_junk.take_rows(slice(1, count + 1))
        item_cameras = None if cameras is None else cameras[1][items]
        if self.numbers is None:
            return Groups(ItemLists(starts, items), item_cameras, junk if len(junk) else None)
        return Groups(ItemLists(starts, self.numbers[items]), item_cameras, self.own_junk)

    def lists(self, rows: slice) -> tuple[ItemLists, ItemLists]:
        """For these queries: their matches, and all the gallery items of their identity."""
        identities, cameras, _ = self.groups
        entries = identities.entries_of(self.labels.of_rows[rows])
        same_id = ItemLists(entries.starts, identities.items[entries.items])
        if cameras is None or self.labels.cameras is None:
            return same_id, same_id
        other_camera = cameras[entries.items] != np.repeat(self.labels.cameras[0][rows], entries.lengths)
        return same_id.where(other_camera), same_id

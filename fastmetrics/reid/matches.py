"""Which gallery items match which queries."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastmetrics.core import digests
from fastmetrics.core.arrays import ArrayLike, Ints, fetched_labels, require_aligned
from fastmetrics.core.errors import UndefinedError
from fastmetrics.core.identifiers import Identifiers, encode, identifiers, position_of
from fastmetrics.primitives.item_lists import find
from fastmetrics.primitives.matching import REMOVED, Labels, Rule
from fastmetrics.primitives.ranking import ItemLists
from fastmetrics.reid.options import PairRules
from fastmetrics.reid.sets import ItemSet, Sets


class CameraRuleError(UndefinedError):
    """The same-camera rule has left nothing to score."""


class GalleryByIdentity(NamedTuple):
    """The gallery by identity, from which lists of matches are made."""

    identities: ItemLists
    """The items of each identity, rising. Junk has none."""
    rules: list[Rule]
    """With the labels of the entries of `identities`, in place of the items'."""
    junk: Ints | None


@dataclass(frozen=True)
class Matches:
    labels: Labels
    """Of the queries, and of the gallery or those of its items that are in `numbers`."""
    ids: Identifiers
    """What each label stands for."""
    has_cameras: bool
    """Whether the cameras are the caller's."""
    items: int
    """Of the whole gallery, also where this is one shard of it."""
    junk_count: int
    """Likewise."""
    junk_code: int | None = None
    """The label of a query with the junk id."""
    numbers: Ints | None = None
    """For a sharded gallery, the labelled items' places in the whole."""
    own_junk: Ints | None = None
    """Likewise, those of this shard's junk."""

    @classmethod
    def of(cls, sets: Sets, shape: tuple[int, int], options: PairRules) -> "Matches":
        query, gallery = sets
        if gallery is None:
            return cls.among(query, shape[0], options)
        if query.cams is not None:
            require_aligned(query.ids, query.cams, "query_ids and query_cams")
            require_aligned(gallery.ids, gallery.cams, "gallery_ids and gallery_cams")
        query_ids, gallery_ids, query_cams, gallery_cams = fetched_labels(
            query.ids, gallery.ids, query.cams, gallery.cams
        )

        def both(kind: str, of_queries: ArrayLike, of_gallery: ArrayLike) -> dict[str, Identifiers]:
            query_name, gallery_name = f"query_{kind}", f"gallery_{kind}"
            return {
                query_name: identifiers(of_queries, query_name, shape[0], "queries"),
                gallery_name: identifiers(of_gallery, gallery_name, shape[1], "gallery items"),
            }

        distinct, ids = encode(both("ids", query_ids, gallery_ids), options.compare_ids)
        rules = []
        if query_cams is not None:
            rules.append(_rule(both("cams", query_cams, gallery_cams), True, options))
        for name, labels in query.labels.items():
            rules.append(_rule(both(name, labels, gallery.labels[name]), name in options.exclude_same, options))
        return cls._grouped(distinct, ids, rules, options, query_cams is not None)

    @classmethod
    def among(cls, items: ItemSet, count: int, options: PairRules) -> "Matches":
        """Each item against the others. Without cameras, each gets its own, which removes it from its own ranking."""
        require_aligned(items.ids, items.cams, "ids and cams")
        items = items.checked("", count, "embeddings")
        distinct, (codes,) = encode({"ids": items.ids}, options.compare_ids)
        if items.cams is None:
            own = np.arange(count)
            rules = [Rule(own, own, True)]
        else:
            rules = [_rule({"cams": items.cams}, True, options)]
        for name, labels in items.labels.items():
            rules.append(_rule({name: labels}, name in options.exclude_same, options))
        return cls._grouped(distinct, [codes, codes], rules, options, items.cams is not None)

    @classmethod
    def _grouped(
        cls, distinct: Identifiers, ids: list[Ints], rules: list[Rule], options: PairRules, given: bool
    ) -> "Matches":
        of_queries, of_gallery = ids
        sizes = np.bincount(of_gallery, minlength=len(distinct))
        junk_count = 0
        code = None
        if options.junk_id is not None:
            code = position_of(options.junk_id, "the junk option", distinct, options.compare_ids)
            if code is not None:
                of_gallery = np.where(of_gallery == code, REMOVED, of_gallery)
                junk_count = int(sizes[code])
                sizes[code] = 0
        labels = Labels(of_queries, of_gallery, tuple(rules), sizes[of_queries])
        return cls(labels, distinct, given, len(of_gallery), junk_count, code)

    @functools.cached_property
    def groups(self) -> GalleryByIdentity:
        of_queries, of_gallery, rules, _ = self.labels
        count = max(of_queries.max(initial=0), of_gallery.max(initial=0)) + 1
        with_junk = ItemLists.grouping(of_gallery - REMOVED, count + 1)
        junk = with_junk.items[: with_junk.starts[1]]
        starts, items = with_junk.take_rows(slice(1, count + 1))
        of_entries = [rule._replace(of_items=rule.of_items[items]) for rule in rules]
        if self.numbers is None:
            return GalleryByIdentity(ItemLists(starts, items), of_entries, junk if len(junk) else None)
        return GalleryByIdentity(ItemLists(starts, self.numbers[items]), of_entries, self.own_junk)

    def lists(self, rows: slice) -> tuple[ItemLists, ItemLists]:
        """For these queries: their matches, and all the gallery items of their identity."""
        identities, rules, _ = self.groups
        entries = identities.entries_of(self.labels.of_rows[rows])
        same_id = ItemLists(entries.starts, identities.items[entries.items])
        if not rules:
            return same_id, same_id
        owners = rows.start + entries.owners()
        is_removed = np.logical_or.reduce([rule.removes(owners, entries.items) for rule in rules])
        return same_id.where(~is_removed), same_id

    @property
    def query_ids(self) -> Identifiers:
        return self.ids[self.labels.of_rows]

    def query_keys(self) -> Ints:
        """2 x queries: a key for each one's identity, and one for where the gallery has that identity."""
        of_queries, of_gallery, _, _ = self.labels
        places = np.arange(len(of_gallery)) if self.numbers is None else self.numbers
        sums = np.zeros(len(self.ids) + 1, np.int64)  # the last is of the junk
        np.add.at(sums, of_gallery, digests.mixed(places))
        return np.stack([digests.keys_of(self.ids[of_queries]), sums[of_queries]])

    def removed(self, rows: slice) -> ItemLists:
        """For these queries: the gallery items of their identity that are no matches."""
        matches, same_id = self.lists(rows)
        return same_id.where(find(matches, same_id) < 0)


def _rule(named: dict[str, Identifiers], removes_equal: bool, options: PairRules) -> Rule:
    """From the labels of both sides, or of one set."""
    _, codes = encode(named, options.compare_ids)
    return Rule(codes[0], codes[-1], removes_equal)

"""The benchmark cases, one file for each metric family."""

from benchmarks.cases import (
    classification,
    comparison,
    fid,
    generative,
    hosts,
    protocols,
    recsys,
    reid,
    reid_table,
    reports,
    rprecision,
    segmentation,
    shapes,
    surfaces,
)

FAMILIES = (
    reid,
    reid_table,
    recsys,
    classification,
    segmentation,
    surfaces,
    protocols,
    reports,
    rprecision,
    fid,
    generative,
    comparison,
    hosts,
    shapes,
)
CASES = [case for family in FAMILIES for case in family.CASES]

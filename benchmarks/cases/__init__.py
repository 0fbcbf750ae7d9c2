"""The benchmark cases, one file for each metric family."""

from benchmarks.cases import classification, comparison, fid, generative, recsys, reid, reid_table, rprecision, shapes

FAMILIES = reid, reid_table, recsys, classification, rprecision, fid, generative, comparison, shapes
CASES = [case for family in FAMILIES for case in family.CASES]

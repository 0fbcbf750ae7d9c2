"""The benchmark cases, one file for each metric family."""

from benchmarks.cases import classification, fid, recsys, reid, rprecision, shapes

CASES = [case for family in (reid, recsys, classification, rprecision, fid, shapes) for case in family.CASES]

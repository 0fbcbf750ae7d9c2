"""The benchmark cases, one file for each metric family."""

from benchmarks.cases import classification, fid, recsys, reid, rprecision

CASES = [case for family in (reid, recsys, classification, rprecision, fid) for case in family.CASES]

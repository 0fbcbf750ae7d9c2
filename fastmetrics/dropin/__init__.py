"""Other tools' signatures, each a thin call into the metrics: changing one import is the whole migration.

May import the metric families, and all below them.
"""

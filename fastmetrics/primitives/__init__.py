"""The contracts between metrics and backends: one protocol a file, with the data that it takes and returns.

May import only `core`, and not its `dispatch`, `ranking` or `accumulators`.
"""

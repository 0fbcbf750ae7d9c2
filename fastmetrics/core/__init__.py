"""What every metric is made of: arrays, checks, ids, roles, messages, results and progress.

These import nothing else of the package. Three modules stand higher: `dispatch` picks a backend, and `ranking` and
`accumulators` build on it. Backends and primitives may not import those.
"""

"""The CPU's screens. Each follows `screening.policy.Screen`, and `ladders` lists them for each job.

An instruction set is one file that fills in `dot_products.DotProducts`, as `avx2` does. Screens may import
`collectors`, `scores`, `runtime` and `screening`.
"""

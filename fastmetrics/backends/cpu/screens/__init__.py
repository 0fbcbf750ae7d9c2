"""The CPU's screens. Each follows `screening.policy.Screen`, and `chains` lists them for each job.

`repeats` and `small_integers` know items whose true scores are as cheap as a screen's.

An instruction set is one file that fills in `dot_products.DotProducts`, as `avx2` does. Screens may import
`collectors`, `scores`, `runtime` and `screening`.
"""

"""The benchmarks whose input is on a GPU: each is checked against the CPU, and timed beside plain torch."""

"""What kernels run on: the compiler and its cache, threads, tiles, vectors and the processor's instruction sets.

It knows no primitive, and imports nothing else of the CPU backend.
"""

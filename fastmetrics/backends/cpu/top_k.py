from fastmetrics.backends.reference.top_k import top_k  # noqa: F401

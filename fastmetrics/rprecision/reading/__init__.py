"""The files of R-precision: captions and embeddings."""

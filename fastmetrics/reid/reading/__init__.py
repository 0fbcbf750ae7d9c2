"""The files of Re-ID and verification: embeddings or distances, their labels, and the paths of their images."""

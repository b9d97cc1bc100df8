"""The CPU kernels that numba compiles: SIMD vectors, matrix products, recurrent layers and a small autoencoder."""

"""Numba kernels: arrays in, arrays out, and no Spark."""

"""One primitive, "the k best entries in each row of A x B", as a join of blocks. It knows no users or items.

`blocks` and `matrix` hold distributed data, `product` joins it, and `kernels` does the arithmetic.
"""

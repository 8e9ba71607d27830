"""The saved products that queries search among."""

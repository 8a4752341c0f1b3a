"""Accuracy on held-out events: of one run, of several models side by side, and of settings being tuned."""

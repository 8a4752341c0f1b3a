"""The default model, and the fitting of its signals."""

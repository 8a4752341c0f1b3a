"""The titles, stock and features of the items, from a catalog and from the log."""

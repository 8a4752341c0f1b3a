"""Rows as events and rejects: ids, times and numbers, in Arrow."""

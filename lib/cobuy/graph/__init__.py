"""The GraphFrames graph of users, items and features, built from events, and its splits.

`log` shuffles events by user, `netting` makes them edges, `build` numbers the vertices, and `graph` packs
the GraphFrame's edges for the engine.
"""

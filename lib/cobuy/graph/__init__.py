"""The GraphFrames graph of users, items and features, and its splits.

events -> `log` (what counts) -> `edges` -> `vertices` -> `build` (a GraphFrame) -> `graph` (blocks)
"""

"""The GraphFrames graph of users, items and features, and its splits.

events -> `log` (what counts, by `products`, `identity` and `returns`) -> `edges` and `orders`
-> `vertices` and `demand` -> `build` (a GraphFrame) -> `graph` (blocks)
"""

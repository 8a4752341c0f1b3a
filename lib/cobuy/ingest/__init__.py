"""Reading a shop's logs and its catalog, in whatever form it has them, into `events`, `rejects` and a catalog."""

"""`gcn` and `lightgcn`. `model` and `edges` import without torch, which executors and other models never need."""

"""The stages in order. Each reads what the ones before it left in the work folder of its run, and adds its own."""

"""What lies under OUT: Delta tables, work folders, the lease and the erased users."""

"""The gates, and the commits that make a run the served one."""

"""What the columns and the event names of an export mean."""

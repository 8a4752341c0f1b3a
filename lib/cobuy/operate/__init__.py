"""Looking after an OUT: its one writer, rollback, retention, erasure, migration and the doctor."""

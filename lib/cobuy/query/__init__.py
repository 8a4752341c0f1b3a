"""Answers from the published tables, without a JVM."""

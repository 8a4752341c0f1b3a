"""What the columns and the values of an export mean. Each TOML file here describes a known export."""

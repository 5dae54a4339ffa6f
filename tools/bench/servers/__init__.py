"""The servers that are measured. Each listens on loopback and lives in a "with" block."""

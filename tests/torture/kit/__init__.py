"""What the torture tests share: the server, its clients, the faults, and the judges."""

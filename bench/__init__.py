"""The harness: it checks and times any operator, and names none."""

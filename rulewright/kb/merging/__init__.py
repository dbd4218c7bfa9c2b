"""Adding a rulebook to the stored one."""

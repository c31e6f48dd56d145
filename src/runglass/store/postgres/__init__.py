"""What only PostgreSQL needs. Nothing here is imported for a store in a file."""

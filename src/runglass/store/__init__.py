"""The only SQL. Queries are plain functions, run by `Store.read` and `Store.write`."""

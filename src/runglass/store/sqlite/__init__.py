"""What only SQLite needs: its file, its locking and its full-text index."""

"""What a person can ask for, written once for every front end."""

"""Who is told of what, and getting the message to them."""

"""A trained model with the way into it from users' data, and its file."""

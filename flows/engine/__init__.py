"""Steps, their keys and their jobs. It knows nothing of posts, topics or reports."""

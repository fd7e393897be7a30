"""Results as text, JSON, tables and HTML."""

"""What the server keeps, in SQLite or PostgreSQL. Each change is one transaction."""

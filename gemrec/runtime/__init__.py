"""What a run stands on: its home, the cache, local servers, MLflow and the terminal."""

"""Whether a new model becomes the champion, and the record of that in MLflow."""

"""The recommender and the ranker, and the requests that they answer."""

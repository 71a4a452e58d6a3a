"""The click model: the chance that an item is chosen next, from the backbone and from counts."""

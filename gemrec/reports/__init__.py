"""Pages, charts and tables, made from the JSON files of the stages."""

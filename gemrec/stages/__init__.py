"""The pipeline's steps as plain functions: folders in, one folder out."""

"""Prefect tasks: folders in, folders out, with caching, checks and logging."""

from gemrec.runtime import home

home.quieten()  # a worker imports our flows without passing through the command line

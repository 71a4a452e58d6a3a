"""A fresh state on SQLite and, where its programs are installed, on a real PostgreSQL."""

import secrets

import pytest
import sqlalchemy as sa

from tests.e2e.topology import postgres_programs

needs_postgres = pytest.mark.skipif(not postgres_programs(), reason="PostgreSQL is not installed")
BOTH = ["sqlite", pytest.param("postgres", marks=needs_postgres)]


def new_database(server):
    """A schema of its own, which is much quicker to make than a database."""
    name = f"state_{secrets.token_hex(4)}"
    engine = sa.create_engine(server.replace("://", "+psycopg2://") + "/postgres")
    with engine.begin() as db:
        db.exec_driver_sql(f"create schema {name}")
    engine.dispose()
    return f"{server}/postgres?options=-csearch_path%3D{name}"

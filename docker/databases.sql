-- Prefect and MLflow each keep a table called alembic_version, so each needs its own database.
-- The ad server uses the one that PostgreSQL's image makes, which is named after the user.
create database prefect;
create database mlflow;

-- Prefect and MLflow each keep a table called alembic_version, so each needs its own database.
create database prefect;
create database mlflow;

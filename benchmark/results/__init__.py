"""Result files: the record from which tables, the report and MLflow are filled."""

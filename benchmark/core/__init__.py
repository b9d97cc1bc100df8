"""The data types that every stage shares."""

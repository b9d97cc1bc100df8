"""The report: an offline page, and its tables and figures as files. It fits and scores nothing."""

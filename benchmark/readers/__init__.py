"""One reader for sensor tables in files and streams.

Text becomes a `tables.Table` of cells, `columns` assigns each column its role, `rows` converts the cells, `keys` splits
machines and pivots tags, and `recordings` orders the rows. `files` runs these steps on whole files and resolves a
`schema.TableSchema`; `chunks` and `stream` run them with a saved one.
"""

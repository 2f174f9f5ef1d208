"""What several readers share: their protocol, unpacking, SQLite, CUPTI's records and linking."""

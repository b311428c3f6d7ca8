"""One module per kind of job. Each reads records and writes one."""

"""One module per kind of job, whose `run` reads records and writes one.

`models` holds what several share. `importing` and `exporting` turn arrays into datasets and back.
"""

"""The run folder: a record of paid shots, from which a run on any backend can resume."""

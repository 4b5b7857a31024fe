"""Named sets of jobs, their runs and their deadlines."""

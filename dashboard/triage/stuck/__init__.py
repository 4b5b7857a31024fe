"""How long a running task may take, going by the tasks that are like it."""

"""The pages of workloads and their runs."""

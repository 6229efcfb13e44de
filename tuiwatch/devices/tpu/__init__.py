"""Cloud TPUs: chips from sysfs, and readings from the workload's metric server."""

"""Console output, log files and journals, turned into events."""

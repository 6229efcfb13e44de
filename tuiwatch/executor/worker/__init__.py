"""A worker process: it keeps models loaded, and serves `protos/worker.proto`.

Models and trials run on its main thread, where signals, `DataLoader` and the profiler expect to
be. Requests are served on other threads.
"""

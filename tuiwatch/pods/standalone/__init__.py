"""The code that runs on a pod. It may use only Python 3.8's library and relative imports."""

"""`python -m tuiwatch.executor.worker FOLDER CWD IMPORT_PATH...`"""

import os
import sys
from pathlib import Path

# Trials fork loader processes, which gRPC's handlers would only disturb.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

from tuiwatch.executor.worker.service import Service


def main() -> None:
    folder, *import_path = sys.argv[1:]
    service = Service(Path(folder))
    # Only now, so that the user's modules cannot stand in for the worker's own.
    sys.path[:] = dict.fromkeys([*import_path, *sys.path])
    del sys.argv[1:]
    service.serve_forever()


if __name__ == "__main__":
    main()

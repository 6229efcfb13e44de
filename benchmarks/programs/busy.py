"""`busy.py STEPS WORK`: prints a line after each piece of work, and saves its wall and CPU time."""

import sys
import time

steps, work = int(sys.argv[1]), int(sys.argv[2])
begun, cpu_begun = time.perf_counter(), time.process_time()
for step in range(1, steps + 1):
    total = sum(range(work))
    print(f"step {step}/{steps} | loss {1 / step:.4f} | acc {step / steps:.3f} | lr 1.00e-03")
with open("took", "w") as file:
    file.write(f"{time.perf_counter() - begun} {time.process_time() - cpu_begun}")

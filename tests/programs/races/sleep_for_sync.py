"""A sleep is trusted to give a worker time enough."""

import os
import sys
import threading
import time

done = []


def work():
    for step in range(8):
        os.stat("/")
        # + print("step", step, file=sys.stderr)
        done.append(step)


worker = threading.Thread(target=work)
worker.start()
time.sleep(0.001)
seen = len(done)
worker.join()
print(seen)
sys.exit(seen != len(done))

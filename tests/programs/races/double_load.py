"""Threads load each entry that a cache lacks, which takes longer than the switch interval."""

import sys
import threading

cache = {}
loads = []


def use(name):
    for key in range(4):
        if key not in cache:
            # + print(name, "loads", key, file=sys.stderr)
            cache[key] = sum(i * i for i in range(100000))
            loads.append(name)


threads = [threading.Thread(target=use, args=name) for name in "ab"]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print("".join(loads))
sys.exit(len(loads) != len(cache))

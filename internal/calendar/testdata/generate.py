"""Writes dateutil.jsonl: seeded recurrence rules, as python-dateutil expands them.

Run it with: python3 generate.py > dateutil.jsonl
"""
import json
import random
from datetime import datetime, timezone
from itertools import islice
from zoneinfo import ZoneInfo

from dateutil.rrule import rrulestr

ZONES = ["Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "America/Santiago", "Pacific/Auckland"]
DAYS = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"]
random.seed(1)


def some(values, most):
    return ",".join(str(v) for v in random.sample(list(values), random.randint(1, most)))


for _ in range(400):
    freq = random.choice(["HOURLY", "DAILY", "WEEKLY", "MONTHLY", "YEARLY"])
    interval = 1 if freq == "YEARLY" else random.choice([1, 5] if freq == "HOURLY" else [1, 2, 3])
    parts = [f"FREQ={freq}", f"INTERVAL={interval}"]
    shape = random.randrange(4)
    if shape == 0:
        parts += ["BYDAY=" + some(DAYS, 4), "WKST=" + random.choice(["MO", "SU"])]
    elif shape == 1 and freq in ("MONTHLY", "YEARLY"):
        parts.append(random.choice(["BYMONTHDAY=" + some([1, 15, 28, 31, -1], 2), "BYDAY=-1SU", "BYDAY=2SU", "BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1"]))
    elif shape == 2:
        parts.append("BYHOUR=" + some(range(24), 3))
    if random.random() < 0.2:
        parts.append(f"COUNT={random.randint(1, 5)}")
    rule, zone = ";".join(parts), random.choice(ZONES)
    # Each start is just before a change of the clocks in one of the zones.
    month, day = random.choice([(3, 12), (3, 26), (4, 2), (9, 3), (9, 24), (10, 1), (10, 28), (11, 5)])
    start = datetime(2027, month, day, random.choice([0, 1, 2, 2, 2, 9, 23]), random.choice([0, 15, 30]), tzinfo=ZoneInfo(zone))
    times = {int(t.timestamp()) for t in islice(rrulestr(rule, dtstart=start), 4 if freq == "YEARLY" else 8)}
    print(json.dumps({"rule": rule, "zone": zone, "start": start.astimezone(timezone.utc).isoformat(), "times": sorted(times)}, separators=(",", ":")))

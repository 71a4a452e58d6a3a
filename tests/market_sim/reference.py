"""The market's recipe in plain Python, sharing nothing with the SQL but its description."""

import hashlib
import math
from collections import defaultdict


def draw(seed, name, key):
    digest = hashlib.md5(f"{seed}:{name}:{key}".encode()).digest()
    return (int.from_bytes(digest[8:], "little") >> 11) / 2**53


def simulate(steps, codes, bids, config, uniform):
    """The ad shown at each (user, position, item), or None. `uniform(name, key)` draws."""
    bidders = defaultdict(list)
    for item in sorted(bids):
        bidders[codes[item][:1]].append(item)
        bidders[codes[item][:2]].append(item)
    shown, last_ad = [], defaultdict(int)
    for user, position, intent in steps:
        key = f"{position}:{user}"
        candidates = bidders[codes[intent][:2]] or bidders[codes[intent][:1]]
        chance = config.show_probability * min(1, (position - last_ad[user]) * config.recovery)
        winner = None
        if candidates and uniform("show", key) < chance:
            last_ad[user] = position
            weights = {item: math.exp(bids[item] / config.temperature) for item in candidates}
            ticket = uniform("winner", key) * sum(weights.values())
            for winner in candidates:
                ticket -= weights[winner]
                if ticket < 0:
                    break
        shown.append(winner)
    return shown

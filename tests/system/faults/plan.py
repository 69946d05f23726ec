"""What a run of the campaign does and suffers. It follows from the seed and the run's number alone."""

import random
from dataclasses import dataclass

ANYWHERE = ("signal", "link", "vault")
# For each fault: its weight, and the traffic whose exchanges it can be timed by.
FAULTS = {
    "kill worker": (5, ANYWHERE),
    "kill launcher": (4, ANYWHERE),
    "kill both": (2, ANYWHERE),
    "kill appliance": (4, ("link", "signal")),
    "cut link": (4, ("link",)),
    "stall link": (2, ("link",)),
    "store fails": (3, ("signal", "vault")),
    "receiver fails": (2, ("signal",)),
    "repeat signal": (1, ("signal",)),
    "delay signal": (1, ("signal",)),
    "endless output": (1, ("appliance",)),
}
_MAY_LAST = ("stall link", "store fails", "receiver fails")
# About how many exchanges a run has when nothing goes wrong: alone, and as a fleet.
_EXCHANGES = {"signal": (20, 17), "link": (54, 88), "vault": (28, 54), "appliance": (3, 3)}
_ROUTER_STEPS = ("lists", "peer", "save")


@dataclass(frozen=True)
class Plan:
    number: int
    fault: str
    store: str
    # "one", or a fleet whose rows have passwords of their "own" or a "shared" one.
    shape: str
    steps: tuple[str, ...]
    traffic: str
    exchange: int
    # The fault comes once the request is delivered, and before its answer is.
    delivered: bool
    # It lasts until the run has ended.
    lasts: bool
    # Chooses among the forms of the fault.
    variant: int

    def __str__(self):
        point = f"{'after' if self.delivered else 'before'} {self.traffic} {self.exchange}"
        fault = self.fault + (", for good" if self.lasts else "")
        return f"{self.number:3} {self.shape:6} {self.store:5} {fault:24} {point:18}"


def plan_for(seed, number):
    chance = random.Random(f"{seed}/{number}")
    [fault] = chance.choices(list(FAULTS), [weight for weight, _ in FAULTS.values()])
    traffic = chance.choice(FAULTS[fault][1])
    store = "vault" if traffic == "vault" else chance.choice(["file", "file", "vault"])
    [shape] = chance.choices(["one", "own", "shared"], [6, 1, 1])
    steps = chance.sample(["count", "mint", "password", *_ROUTER_STEPS], 6)
    in_order = iter(_ROUTER_STEPS)
    steps = [next(in_order) if step in _ROUTER_STEPS else step for step in steps]
    return Plan(
        number,
        fault,
        store,
        shape,
        tuple(step for step in steps if shape == "one" or step not in _ROUTER_STEPS),
        traffic,
        exchange=chance.randint(1, _EXCHANGES[traffic][shape != "one"]),
        delivered=chance.random() < 0.5,
        lasts=fault == "endless output" or (fault in _MAY_LAST and chance.random() < 0.35),
        variant=chance.randrange(12),
    )

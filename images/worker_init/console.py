"""The serial console, which is all that an operator can see of a worker's boot."""


def say(text: str) -> None:
    print(f"init: {text}", flush=True)

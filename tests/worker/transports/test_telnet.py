import random

from bootstrapper._worker.transports.telnet import Negotiator

STREAM = (
    b"a\xff\xfb\x01b\xff\xffc\xff\xfd\x18\xff\xfa\x18\x01\xff\xf0d\xff\xfa\x63x\xff\xffy\xff\xf0\xff\xf1e"
)


def test_how_the_stream_is_split_changes_nothing():
    expected = (b"ab\xffcde", b"\xff\xfd\x01\xff\xfb\x18\xff\xfa\x18\x00vt100\xff\xf0")
    for seed in range(200):
        cuts = sorted(random.Random(seed).sample(range(len(STREAM)), seed % len(STREAM)))
        negotiator = Negotiator()
        fed = [negotiator.feed(STREAM[a:b]) for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
        assert tuple(b"".join(part) for part in zip(*fed, strict=True)) == expected


def test_an_option_that_is_withdrawn_is_acknowledged_once_and_can_come_back():
    negotiator = Negotiator()
    will, wont = b"\xff\xfb\x01", b"\xff\xfc\x01"
    answers = [negotiator.feed(command)[1] for command in (wont, will, will, wont, wont, will)]
    assert answers == [b"", b"\xff\xfd\x01", b"", b"\xff\xfe\x01", b"", b"\xff\xfd\x01"]

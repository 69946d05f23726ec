import pytest


@pytest.fixture(params=[False, True], ids=["whole", "bytewise"])
def box(fake, request):
    fake.bytewise = request.param
    fake.on("show a", "alpha")
    fake.on("show b", "beta")
    return fake

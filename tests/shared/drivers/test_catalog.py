"""Finding the driver that a job names."""

from bootstrapper._shared.drivers.catalog import built_in, find_driver


def test_a_brought_driver_without_its_code_keeps_its_variant():
    brought = {"mine": built_in()["netmiko"].texts()["netmiko"], "mine/driver.py": "raise SystemExit"}
    driver = find_driver("mine:cisco_ios_telnet", brought, runs_code=False)
    assert (driver.spec.device_type, list(driver.spec.transports)) == ("cisco_ios", ["telnet"])
    assert driver.module is None

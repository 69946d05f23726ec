from bootstrapper._worker.reporting.pace import Pace


def reports_in(seconds, *, transfers=1, signal_seconds=0):
    """Each transfer tells its count ten times a second."""
    now, reports = 0, []

    def report(event):
        nonlocal now
        now += signal_seconds
        reports.append(event)

    pace = Pace(lambda: now)
    meters = [pace.meter("sending", None, report) for _ in range(transfers)]
    while now < seconds:
        for take in meters:
            take(1)
        now += 0.1
    return len(reports)


def test_a_short_transfer_has_no_report_and_a_long_one_or_a_fleet_has_few():
    assert reports_in(0.15) == 0
    assert reports_in(3) >= 5
    assert reports_in(3600) == reports_in(3600, transfers=3) < 400


def test_slow_signals_take_little_of_the_time():
    assert reports_in(600, signal_seconds=3) == 10

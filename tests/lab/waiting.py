from tenacity import Retrying, retry_if_not_result, stop_after_delay, wait_fixed


def wait_until(condition, timeout=30, interval=0.02):
    """Poll until `condition()` is true, and return what it gave."""
    retrying = Retrying(
        retry=retry_if_not_result(bool), stop=stop_after_delay(timeout), wait=wait_fixed(interval)
    )
    return retrying(condition)

"""TLS to a cloud's own services, trusted as the control side trusts them."""

import ssl
from functools import cache


@cache
def cloud_context(ca: str | None, insecure: bool) -> ssl.SSLContext:
    context = ssl.create_default_context()
    # Python 3.13 refuses CAs without certain extensions, which the cloud's own clients accept.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    # What the control side trusts may be an intermediate CA, without its root.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if ca:
        context.load_verify_locations(cadata=ca)
    if insecure:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context

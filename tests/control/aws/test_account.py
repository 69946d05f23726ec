import socket
from urllib.parse import parse_qs, urlsplit

import pytest

from bootstrapper._control.clouds.aws import Account, attempting
from bootstrapper._shared.errors import Passing


def test_a_signed_url_names_the_regions_own_host_and_needs_no_header_but_that(set_aws):
    """Signing sends nothing."""
    set_aws("AWS_ENDPOINT_URL", None)
    s3 = Account("af-south-1").client("s3")
    url = urlsplit(s3.generate_presigned_url("put_object", {"Bucket": "a.b", "Key": "signals"}))
    assert url[:3] == ("https", "s3.af-south-1.amazonaws.com", "/a.b/signals")
    assert parse_qs(url.query)["X-Amz-SignedHeaders"] == ["host"]
    assert "checksum" not in url.query


def test_an_endpoint_that_is_down_is_a_passing_failure(wire, set_aws, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setattr(wire, "url", f"http://127.0.0.1:{closed.getsockname()[1]}")
        set_aws("AWS_ENDPOINT_URL", wire.url)
        with pytest.raises(Passing, match="cannot read it: Could not connect"), attempting("read it"):
            Account().client("secretsmanager").get_secret_value(SecretId="any")

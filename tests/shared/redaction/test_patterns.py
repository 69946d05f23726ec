"""The lines are written from vendors' manuals. test_leaks.py has those of a real FRR."""

import pytest

from bootstrapper._shared.redaction.redactor import Redactor

PRINTED = """\
enable password @
enable secret 5 @
enable secret level 15 9 @
username bob privilege 15 password 7 @
username bob password 0 @ role network-admin
username bob secret sha512 @
 neighbor 192.0.2.1 password @
- neighbor 192.0.2.1 password 7 @
r1(config-router)# neighbor PEERS password @
line 2 `neighbor 192.0.2.1 password @` was rejected: "% Unknown command: neighbor x password @"
it ends "description uplink neighbor 192.0.2.1 password @"
 ip ospf message-digest-key 1 md5 @
 ip ospf authentication-key @
 ip rip authentication string @
 ipv6 ospf6 authentication key-id 1 hash-algo hmac-sha-256 key @
 isis password md5 @
 area-password clear @ authenticate snp validate
  key-string @
 key 7 @
 key @
tacacs-server host 192.0.2.1 port 49 key 7 @
radius-server key @
crypto isakmp key @ address 192.0.2.1
 pre-shared-key local @
ntp authentication-key 1 md5 @ 7
 standby 1 authentication @
 standby 1 authentication md5 key-string @
 wpa-psk ascii 0 @
snmp-server community @ RO
snmp-server host 192.0.2.1 version 2c @
snmp-server host 192.0.2.1 traps @
snmp-server user bob admins v3 auth sha @ priv aes 128 @
rocommunity @ 10.0.0.0/8
set snmp community @ authorization read-only
set service snmp community '@'
    encrypted-password "@"; ## SECRET-DATA
set security ike policy p pre-shared-key ascii-text "@"
set protocols ospf area 0 interface ge-0/0/0 authentication md5 1 key "@"
set system login user vyos authentication plaintext-password '@'
        set psksecret ENC @
set mgt-config users admin phash @
/ppp secret add name=bob password=@ service=l2tp
add name=wg private-key="@"
PrivateKey = @
DB_PASSWORD=@
  password: @
    user bob insecure-password @
{"name": "a", "password": "@", "description": "b", "authToken":"@"}
{\\"secret\\":\\"@\\"}
+ /users/bob auth.password: "@"
+ /system/user[bob]/password @
<user><password xmlns="urn:x">@</password><nc:shared-secret>@</nc:shared-secret></user>
<community>@</community>
Authorization: Bearer @
https://bob:@@example.com/x
"""
HARMLESS = """\
service password-encryption
no service password-recovery
password encryption aes
security passwords min-length 8
key chain OSPF
 key 1
 ip rip authentication key-chain RIP
 ip ospf authentication message-digest
 description password reset server
 neighbor 192.0.2.1 description secret peering
 set community 65000:100 additive
bgp community-list standard C permit 65000:1
 neighbor 192.0.2.1 send-community both
crypto key generate rsa modulus 2048
snmp-server location basement
PasswordAuthentication yes
cat /etc/passwd /etc/group
passwd: password updated successfully
BAD PASSWORD: The password is shorter than 8 characters
New password: Retype new password:
% Invalid password length - must contain 1 to 25 characters
host key of 192.0.2.1:22: SHA256:abcdef
public-key="mFh1c2VyIHB1YmxpYyBrZXk="
{"password": null, "token": {"id": 1}, "secret": "", "nextToken": "abc", "community": "65000:1"}
<password/><name>bob</name>
box, step 'password rotation': secret 'admin' is rotated
secret 'key' (file:key): it does not exist
secret 'key': it is gone
"""
BODY = "\n".join(["b3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAEbm9uZQAAAAAAAAABAAAAMwAAAAtzc2gtZW"] * 3 + ["QyNTU="])


@pytest.fixture
def redactor():
    made = Redactor()
    made.recognise([])
    return made


def test_what_an_appliance_prints_of_its_own_secrets_is_masked(redactor):
    def with_(value):
        return PRINTED.replace("@", value).replace(value * 2, f"{value}@").splitlines()

    assert redactor.lines(with_("Hunter2x9")) == with_("[redacted]")


def test_lines_that_only_speak_of_secrets_stay_readable(redactor):
    assert redactor.text(HARMLESS) == HARMLESS


def test_hashes_and_private_keys_are_masked_even_if_cut(redactor):
    begin, end = "-----BEGIN OPENSSH PRIVATE KEY-----\n", "\n-----END OPENSSH PRIVATE KEY-----"
    assert redactor.text("root:$y$j9T$abcdefgh$ijklmn/o.p:19000:0") == "root:[redacted]:19000:0"
    for before, after in ((begin, end), (begin, ""), ("", end)):
        assert redactor.text(before + BODY + after) == f"{before}[redacted]{after}"
    certificate = (begin + BODY + end).replace("OPENSSH PRIVATE KEY", "CERTIFICATE")
    assert redactor.text(certificate) == certificate

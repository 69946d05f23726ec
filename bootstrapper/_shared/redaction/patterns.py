"""How appliances print passwords and keys of their own. A pattern's group is the secret."""

import re
from collections.abc import Iterable, Iterator
from functools import cache

from bootstrapper._shared.redaction.escapes import Span

# In a sentence, and in settings that are about passwords, these follow the word.
_NO_VALUES = """
    a again an and are as at be been but by can cannot contains could did do does for from has have holds if
    in is it may must needs no not of on or should that the to too was were when which will with without would
    accepted aging attempts authentication change changed changes complexity configured disable disabled
    enable enabled encrypted encryption error expire expired expires expiry failed false file hash history
    incorrect information invalid length lifetime login management manipulation match max-length min-length
    minimum-length mismatch missing new none null password policy prompt recovery required reset retype
    secure-mode set sorry strength strength-check successfully supplied true unchanged updated yes
    chain config-key generate id pair zeroize key-chain key-string keychain message-digest md5 text
    add after before input print remove standard using via
"""
_NO_VALUE = rf"""(?!(?:{"|".join(_NO_VALUES.split())})[.,:;!]?(?![^\s"'`)])
    |xmlns|\[redacted\]|\{{[{{%"}}]|<\w+>|[{{\[|>:=]-?(?!\S)|(?<=secret[ ])'\w+'[;:, ]\S*[ ]\w
    |"?\$(?:\{{|bootstrapper))"""
# A quotation mark at its end is that of a reason, which quotes the line.
_WORD = r"""[^\s"'`](?:\S*[^\s"'`;,])?"""
_VALUE = rf"""(?:\\"([^"\n]+)\\"|"((?:[^"\\\n]|\\.)+)"|'([^'\n]+)'|({_WORD}))"""
_TYPE = r"""(?:[ ]+(?:\d{1,2}|level[ ]\d+|ENC|encrypted|clear|cipher|simple|irreversible-cipher|hashed|key
    |plaintext|ciphertext|(?:hmac-)?(?:md5|sha-?\d*)|ascii(?:-text)?|hex(?:adecimal)?|local|remote)
    (?=[ ]+\S))*+"""
_SETTING = rf"{_TYPE}[ ]+{_NO_VALUE}{_VALUE}"
_NAME = r"""(?:pass(?:word|wd)(?:[-_]?hash)?|passphrase|secret|(?<!next)(?<!next_)(?<!page)(?<!page_)token|psk
    |phash|(?:community|key)[-_]?string
    |(?:api|auth|authentication|priv|privacy|private|secret|shared|access|encryption|md5)[-_]?key)"""
_BASE64 = "[A-Za-z0-9+/=]"

# Words of a command line. They mean nothing in a description.
_COMMANDS = (
    rf"""(?<![\w/.<])(?:password|passwd|secret|passphrase|phash|psksecret|key-string|pre-?shared-key|psk
        |auth-pwd|priv-pwd|(?:authentication|privacy|private|shared|api)-key|ascii-text|auth_pass|requirepass
        |bindpw|rootpw|md5-key)
        (?<!\bthe[ ]password)(?<!\bthe[ ]secret)(?<!\ba[ ]password)(?<!\ba[ ]secret)(?<!\bnew[ ]password)
        (?<!\byour[ ]password){_SETTING}""",
    rf"""\b(?:message-digest-key[ ]\d+[ ]md5|(?:nhrp|(?:standby|vrrp|glbp)(?:[ ]\d+)?)[ ]authentication
        (?:[ ]text)?|authentication[ ](?:text|string)|hash-algo[ ]\S+[ ]key
        |(?:isakmp|failover|authentication|md5[ ]\d+|private
            |(?:tacacs|radius|server-private)\S{{0,20}}(?:[ ]\S+){{0,10}}?)[ ]key){_SETTING}""",
    # A key on a line of its own, but not the number of one in a key chain.
    rf"^[-+ \t]*key(?![ ]+\d{{1,10}}[ \r]*$){_TYPE}[ ]+{_NO_VALUE}{_VALUE};?[ \r]*(?:$|\#)",
    rf"\bkey[ ][05-9][ ]{_NO_VALUE}(\w{{6,}})",
    # BGP's communities are no secrets.
    rf"""\b(?:snmp\S{{0,20}}(?:[ ]\S+){{0,6}}?[ ]community(?:[ ](?:read|write|cipher|simple|[067])(?=[ ]))*+
        |r[ow]community6?|snmp-server[ ]host[ ]\S+(?:[ ](?:vrf[ ]\S+|traps|informs))*[ ]version[ ](?:1|2c)
        |snmp-server[ ]host[ ]\S+(?:[ ](?:traps|informs))?(?=[ ]\S+[ \r]*$))
        [ ]+(?!traps\b|informs\b){_NO_VALUE}{_VALUE}""",
    rf"^[-+ \t]*community[ ]{_VALUE}[ ]\{{\s+(?:authorization|clients|view)\b",
    rf"\bauth[ ](?:md5|sha\S*)[ ]{_VALUE}(?:[ ]priv(?:[ ](?:3?des|aes\S*|128|192|256))*+[ ]{_VALUE})?",
)
_DATA = (
    # JSON, YAML, INI, RouterOS, the environment, a query, and the lines of a preview.
    rf"""{_NAME}(?:\\?["'][ ]*:[ ]*|[ ]*=[ ]*|(?<!\bpasswd)(?<!\bnew[ ]password)(?<!\bbad[ ]password):[ ]+)
        (?:(\d+)(?=[,}}])|(?!(?:null|true|false)\b|""|\\"\\"|\[["{{\]]){_NO_VALUE}{_VALUE})""",
    rf"{_NAME}(?:[ ][^<>\n]{{0,200}})?(?<!/)>\s*+([^<>]*[^<>\s])\s*+</",
    r"""(?:<(?:key|community(?:-name)?)>|\bcommunity"?[:=][ ]*"?)
        (?![\d:]+\b|no-|local-as|internet)([^\s<>",{\[]{4,})""",
    r"<community>\s*<name>([^<]+)</name>\s*<(?:authorization|clients|view)\b",
    rf"^[-+][ ]/\S*(?:{_NAME}|/key|/community)[ ](.+)",
    r"\b(?:authorization:[ ]*(?:basic|bearer)|x-[\w-]{0,40}(?:token|key):)[ ]+([\w+/=.~-]{8,})",
    r"://[^\s/:@]+:([^\s/@]+)@",
    # Hashes as crypt(3) writes them, and the reversible ones of Junos.
    r"(\$(?:[15689y]|2[aby]|14|gy|sha\d+|apr1|argon2\w+)\$[\w./+=$,-]{8,})",
)
_PRIVATE_KEYS = (
    r"-----BEGIN[ ][A-Z0-9 ]*PRIVATE[ ]KEY[A-Z ]*-----\s*((?:[^-]|-(?!----))*[^-\s])",
    # The end of a key whose start was cut off. The second branch only passes over other base64.
    rf"""(?<!{_BASE64})(?:((?:{_BASE64}{{40,}}+\s++)*+{_BASE64}++)\s++-----END[ ][A-Z0-9 ]*PRIVATE
        |(?:{_BASE64}{{40,}}+\s++)++)""",
)
# A reason joins the lines that it quotes, so there a description's end cannot be told.
_FREE_TEXT = re.compile(r"""(?:^|`)[^"`]*\b(?:description|remark|comments?|banner \w+) |step '[^']*$""")
_LOOK_BACK = 300
# The patterns are slow, so they see only the surroundings of these, to the end of a value and two lines more.
_HINT = re.compile(
    r"(?:pass|pw|psk|phash|secret|key(?!(?<=host key) of )|token|auth|community(?!-list)|snmp|\$|://).{0,100}"
)
_REST = re.compile(r"""(?:.{0,200}[^\s"<]{0,4000}.{0,2}\n?)(?:(?<=\n).{0,200}\n?){0,2}""")


def printed_secrets(text: str, driver_patterns: Iterable[str]) -> Iterator[Span]:
    """Where the patterns here, or those of a driver, find a secret."""
    for start, end in _spans_near_hints(text):
        for pattern in _compiled(_COMMANDS):
            for found in pattern.finditer(text, start, end):
                before = text[max(found.start() - _LOOK_BACK, 0) : found.start()].rpartition("\n")[2]
                if not _FREE_TEXT.search(before):
                    yield from _groups(found)
        for pattern in _compiled(_DATA):
            for found in pattern.finditer(text, start, end):
                yield from _groups(found)
    patterns = [re.compile(each, re.MULTILINE) for each in driver_patterns]
    if "PRIVATE KEY" in text:
        patterns += _compiled(_PRIVATE_KEYS)
    for pattern in patterns:
        for found in pattern.finditer(text):
            yield from _groups(found)


def _spans_near_hints(text: str) -> list[Span]:
    spans: list[Span] = []
    # Through ASCII, since other letters may change their number with their case.
    for hint in _HINT.finditer(text.encode("ascii", "replace").lower().decode()):
        start = max(hint.start() - _LOOK_BACK, 0)
        start = max(start, text.rfind("\n", start, hint.start()) + 1)
        if spans and start <= spans[-1][1]:
            start = spans.pop()[0]
        spans.append((start, next(_REST.finditer(text, hint.end())).end()))
    return spans


@cache
def _compiled(patterns: tuple[str, ...]) -> list[re.Pattern[str]]:
    return [re.compile(pattern, re.IGNORECASE | re.MULTILINE | re.VERBOSE) for pattern in patterns]


def _groups(found: re.Match[str]) -> list[Span]:
    return [found.span(number) for number, group in enumerate(found.groups(), 1) if group]

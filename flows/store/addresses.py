"""Addresses on S3, and patterns over the names of objects."""

import re
from typing import NamedTuple

from data_contracts.errors import InputError

SCHEME = "s3://"
# A `Path` makes one slash of the two.
_SCHEME = re.compile(r"(?i)s3:/+")
_WILDCARDS = {"**/": "(?:[^/]+/)*", "**": ".*", "*": "[^/]*", "?": "[^/]"}


class Address(NamedTuple):
    bucket: str
    key: str

    def __str__(self) -> str:
        return f"{SCHEME}{self.bucket}/{self.key}"

    def __truediv__(self, name: str) -> "Address":
        return Address(self.bucket, f"{self.key.rstrip('/')}/{name}".lstrip("/"))


def is_address(location: object) -> bool:
    return bool(_SCHEME.match(str(location)))


def address_of(location: object) -> Address:
    """A faulty address is not repeated in the message, since it may hold a key."""
    bucket, _, key = _SCHEME.sub("", str(location), count=1).partition("/")
    if not re.fullmatch(r"[\w.-]{3,255}", bucket, re.ASCII) or re.search(r"(?i)[?&](x-amz-|signature=)", key):
        raise InputError("An address on S3 reads s3://BUCKET/PREFIX. Credentials go in the environment.")
    if re.search(r"(?:^|/)\.{0,2}/|(?:^|/)\.\.?$|[\x00-\x1f\x7f]", key):
        raise InputError("No part of an address on S3 may be empty, . or .., or hold a control character.")
    return Address(bucket, key)


def glob_as_regex(pattern: str) -> str:
    def translate(found: re.Match[str]) -> str:
        if (members := found["members"]) is None:
            return _WILDCARDS.get(found[0], re.escape(found[0]))
        return f"[{'^/' if found['negated'] else ''}{'-'.join(map(re.escape, members.split('-')))}]"

    return re.sub(r"\*\*/?|\[(?P<negated>!)?(?P<members>[^]/]+)\]|.", translate, pattern)

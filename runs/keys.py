"""The deployment's keys. They are files, so that a copy of the database can neither sign nor read a secret."""

import os
import re
from functools import lru_cache
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.conf import settings

from runs import disk
from runs.seals import public_key_of

_SIGNING = re.compile(r"signing-([0-9]+)\.pem")
SECRETS = "secrets.key"


class UnusableKey(RuntimeError):
    """A key is damaged, missing or not the one that was used. It is never replaced silently."""


def signing_key() -> Ed25519PrivateKey:
    """The newest key. The folder is listed each time, so that running workers follow a rotation."""
    return _load(_signing_files()[-1][1])


def public_keys() -> list[str]:
    """Every key that has signed here, oldest first. The last one signs now."""
    return [public_key_of(_load(path)) for _, path in _signing_files()]


def rotate() -> str:
    """Sign with a new key from now on, and return its public half."""
    key = Ed25519PrivateKey.generate()
    while not _add_signing_key(_signing_files()[-1][0] + 1, key):
        pass
    return public_key_of(key)


def encrypt(text: str) -> str:
    path = _folder() / SECRETS
    if not path.exists():
        disk.create(path, Fernet.generate_key())
    return _fernet(path).encrypt(text.encode()).decode()


def decrypt(text: str) -> str:
    path = _folder() / SECRETS
    try:
        return _fernet(path).decrypt(text.encode()).decode()
    except (InvalidToken, FileNotFoundError):
        raise UnusableKey(
            f"A secret cannot be decrypted with {path}. Restore the key that it was saved with, or enter it again."
        ) from None


def _folder() -> Path:
    return Path(settings.RIENDA_KEYS)


def _signing_files() -> list[tuple[int, Path]]:
    folder = _folder()
    disk.make_folder(folder)
    while not (names := list(filter(None, map(_SIGNING.fullmatch, os.listdir(folder))))):
        _add_signing_key(1, Ed25519PrivateKey.generate())
    return sorted((int(name[1]), folder / name[0]) for name in names)


def _add_signing_key(number: int, key: Ed25519PrivateKey) -> bool:
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return disk.create(_folder() / f"signing-{number:04}.pem", pem)


def _load(path: Path) -> Ed25519PrivateKey:
    return _parse(path, path.read_bytes())


@lru_cache(maxsize=64)
def _parse(path: Path, pem: bytes) -> Ed25519PrivateKey:
    try:
        key = serialization.load_pem_private_key(pem, password=None)
    except (ValueError, TypeError):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise UnusableKey(f"{path} is not an Ed25519 private key. Restore it from a backup, or move it away.")
    return key


def _fernet(path: Path) -> Fernet:
    try:
        return Fernet(path.read_bytes().strip())
    except ValueError:
        raise UnusableKey(f"{path} is damaged. Restore it from a backup.") from None

"""Who is an engineer. Anyone else is an operator, and needs only a name."""

import hashlib
import secrets
import threading
import time
from pathlib import Path

from aoi_core.clock import Deadline
from aoi_core.desk.request import Badge, SignIn
from aoi_core.errors import BadInput, NotAllowed
from aoi_core.revisions import new_file
from aoi_core.schema import Schema, read_versioned, write_yaml

MIN_PASSWORD, WRONG_GUESS_S = 6, 1.0


class _Engineer(Schema):
    name: str
    salt: str
    scrypt: str


class _File(Schema):
    format: int = 1
    engineers: list[_Engineer]


def _hashed(password: str, salt: str) -> str:
    return hashlib.scrypt(password.encode(), salt=salt.encode(), n=2**14, r=8, p=5).hex()


def _read(path: Path) -> dict[str, _Engineer]:
    listed = read_versioned(_File, path, format_version=1).engineers if path.exists() else []
    return {each.name.casefold(): each for each in listed}


def set_engineer(path: Path, name: str, password: str | None) -> None:
    """With no password, the name is an operator's again."""
    engineers = _read(path)
    if not 0 < len(name := name.strip()) <= 60 or not name.isprintable():
        raise BadInput("a name needs 1 to 60 printable characters")
    if not engineers.pop(name.casefold(), None) and password is None:
        raise BadInput(f"{name} is not an engineer")
    if password is not None:
        if len(password) < MIN_PASSWORD:
            raise BadInput(f"a password needs {MIN_PASSWORD} characters or more")
        salt = secrets.token_hex(16)
        engineers[name] = _Engineer(name=name, salt=salt, scrypt=_hashed(password, salt))
    with new_file(path) as draft:
        draft.touch(0o600)
        write_yaml(draft, _File(engineers=list(engineers.values())))


class Badges:
    def __init__(self, path: Path, idle_s: float) -> None:
        self._path, self._idle_s = path, idle_s
        self._given: dict[str, tuple[_Engineer, Deadline]] = {}
        self._guessing = threading.Lock()

    def sign_in(self, request: SignIn) -> Badge:
        if not (engineer := _read(self._path).get(request.person.casefold())):
            if request.password:
                raise NotAllowed(f"{request.person} is not an engineer; see `aoi engineer`")
            return Badge(person=request.person)
        if not self._guessing.acquire(blocking=False):
            raise NotAllowed("another password is being checked; try again")
        try:
            if not secrets.compare_digest(
                _hashed(request.password, engineer.salt), engineer.scrypt
            ):
                time.sleep(WRONG_GUESS_S)
                raise NotAllowed(f"that is not the password of the engineer {engineer.name}")
        finally:
            self._guessing.release()
        token = secrets.token_hex(16)
        self._given[token] = engineer, Deadline(self._idle_s)
        return Badge(person=engineer.name, token=token)

    def engineer(self, token: str) -> str:
        """A badge ends when it is idle, and when the password changes."""
        engineer, lapse = self._given.get(token, (None, Deadline(0)))
        if not engineer or lapse.passed or engineer not in _read(self._path).values():
            raise NotAllowed("this takes an engineer; sign in as one")
        self._given[token] = engineer, Deadline(self._idle_s)
        return engineer.name

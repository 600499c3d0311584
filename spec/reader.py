"""Reads a .nest bundle, by storage.md alone.

python reader.py BUNDLE          lists its snapshots
python reader.py BUNDLE PATH     prints a changed file as it lay on disk

NESTS_KEY holds the key of an encrypted bundle.
"""

import json
import os
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cbor2
import zstandard
from blake3 import blake3
from nacl.bindings import crypto_aead_xchacha20poly1305_ietf_decrypt as decrypt
from nacl.signing import VerifyKey

FORMAT = 2
SALT = 16


def require(condition: bool, problem: str) -> None:
    if not condition:
        sys.exit(problem)


def files_of(bundle: bytes) -> Iterator[tuple[str, bytes]]:
    require(bundle.startswith(b"NESTBNDL"), "not a bundle")
    at = 8
    while name_length := bundle[at]:
        name = bundle[at + 1 : at + 1 + name_length].decode()
        (length,) = struct.unpack_from(">I", bundle, at + 1 + name_length)
        at += 5 + name_length + length
        yield name, bundle[at - length : at]


class Store:
    def __init__(self, files: dict[str, bytes]) -> None:
        descriptor = json.loads(files.pop("descriptor"))
        require(descriptor["format"] <= FORMAT, "unknown format")
        self.key: bytes | None = None
        if "key_check" in descriptor:
            key = bytes.fromhex(os.environ["NESTS_KEY"].removeprefix("nests-key-1-"))
            check = blake3(key, derive_key_context="nests v1 key check").hexdigest(16)
            require(check == descriptor["key_check"], "wrong key")
            self.key = blake3(key, derive_key_context="nests v1 encryption").digest()

        self.tips: list[bytes] = []
        self.frames: dict[bytes, bytes] = {}
        for name, stored in files.items():
            require(name.endswith(blake3(stored).hexdigest()), f"{name} is damaged")
            if name.startswith("heads/"):
                self.read_head(stored, files)

    def unseal(self, purpose: bytes, stored: bytes) -> bytes:
        if self.key is None:
            return stored
        return decrypt(stored[24:], purpose, stored[:24], self.key)

    def read_head(self, stored: bytes, files: dict[str, bytes]) -> None:
        require(struct.unpack_from(">I", stored, 8)[0] <= FORMAT, "unknown format")
        head = cbor2.loads(self.unseal(b"head", stored[13:]))
        root = head["root"]
        self.tips += [tip for tips in root["lines"].values() for tip in tips]
        for name, slot in root["slots"].items():
            if name.startswith("checkpoint/") and "target" in slot:
                self.tips.append(slot["target"])
        for name, pack in head["inventory"]["packs"].items():
            if not pack["lazy"]:
                self.read_index(files[f"packs/{name.hex()}"], files)

    def read_index(self, pack: bytes, files: dict[str, bytes]) -> None:
        (length,) = struct.unpack(">I", pack[-4:])
        index = self.unseal(b"index", pack[-4 - length : -4])
        (count,) = struct.unpack_from(">I", index, SALT)
        entries = SALT + 4 + 32 * count
        others = struct.iter_unpack("32s", index[SALT + 4 : entries])
        packs = [pack, *(files[f"packs/{name.hex()}"] for (name,) in others)]
        for object_id, number, offset, size in struct.iter_unpack(">32sIII", index[entries:]):
            self.frames[object_id] = packs[number][offset : offset + size]

    def read(self, object_id: bytes) -> bytes:
        frame = self.unseal(b"frame", self.frames[object_id])
        if frame[0] == 1:
            VerifyKey(frame[1:33]).verify(b"nests object v1\0" + object_id, frame[33:97])
        content = zstandard.decompress(frame[97 if frame[0] == 1 else 1 :])
        require(blake3(content).digest() == object_id, f"{object_id.hex()} is damaged")
        return content

    def body(self, object_id: bytes) -> Any:
        content = self.read(object_id)
        node = cbor2.loads(content)
        require(cbor2.dumps(node, canonical=True) == content, "not deterministic CBOR")
        return node["body"]


def main(bundle: str, path: str | None = None) -> None:
    store = Store(dict(files_of(Path(bundle).read_bytes())))
    for tip in store.tips:
        snapshot = store.body(tip)
        if path is None:
            handoff = store.body(snapshot["view"].value).get("handoff")
            text = store.read(store.body(handoff.value)["text"].value) if handoff else b""
            print(tip.hex(), snapshot["line"], text[SALT:].decode())
            continue
        changes = {change["path"]: change for change in store.body(snapshot["work"].value)["files"]}
        for chunk in changes[os.fsencode(path)]["disk"]["content"]["chunks"]:
            sys.stdout.buffer.write(store.read(chunk.value))


if __name__ == "__main__":
    main(*sys.argv[1:])

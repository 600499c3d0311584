"""Builds the prebuilt packages: for each platform an archive, a wheel and an npm package, with checksums.

python3 packaging/build.py [--profile dev] [--out DIR] [PLATFORM]...

It needs cargo, maturin and npm, and zig for every build but that for macOS on macOS. Where Rust has no
standard library for a platform, it is compiled from rust-src.
"""

import argparse
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
# By npm's names for the system and the processor.
TARGETS = {
    "linux-x64": "x86_64-unknown-linux-musl",
    "linux-arm64": "aarch64-unknown-linux-musl",
    "darwin-arm64": "aarch64-apple-darwin",
    "darwin-x64": "x86_64-apple-darwin",
}
FRAMEWORKS = {"core-foundation-sys": "CoreFoundation", "security-framework-sys": "Security"}
PAPERS = [ROOT / name for name in ("README.md", "LICENSE-MIT", "LICENSE-APACHE")]


def output(*command: str) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def framework_stubs(metadata: dict[str, Any]) -> Path:
    """Apple's SDK may be used only on a Mac. Elsewhere the linker is told which names each framework has."""
    folder = Path(metadata["target_directory"], "frameworks")
    for crate in metadata["packages"]:
        if name := FRAMEWORKS.get(crate["name"]):
            source = "".join(
                file.read_text() for file in Path(crate["manifest_path"]).parent.glob("src/*.rs")
            )
            symbols = sorted(set(re.findall(r"pub (?:fn|static(?: mut)?) (\w+)", source)))
            stub = folder / f"{name}.framework/{name}.tbd"
            stub.parent.mkdir(parents=True, exist_ok=True)
            targets = "targets: [ x86_64-macos, arm64-macos ]"
            stub.write_text(
                f"--- !tapi-tbd\ntbd-version: 4\n{targets}\n"
                f"install-name: '/System/Library/Frameworks/{name}.framework/Versions/A/{name}'\n"
                f"exports:\n  - {targets}\n    symbols: [ {', '.join('_' + each for each in symbols)} ]\n...\n"
            )
    return folder


def build_wheel(target: str, profile: str, metadata: dict[str, Any], folder: Path) -> Path:
    command = ["maturin", "build", "--locked", "--profile", profile, "--target", target, "--out", str(folder)]
    environment = dict(os.environ)
    if "linux" in target:
        # A static program runs with either C library.
        command += ["--zig", "--compatibility", "manylinux_2_17", "musllinux_1_1"]
    elif sys.platform != "darwin":
        command += ["--zig"]
        flags = f"CARGO_TARGET_{target.upper().replace('-', '_')}_RUSTFLAGS"
        environment[flags] = f"-L framework={framework_stubs(metadata)}"
    if not Path(output("rustc", "--print", "target-libdir", "--target", target)).exists():
        # Nor has Rust the C library's start files then, so zig's are used.
        command += ["-Z", "build-std", *(["--", "-Clink-self-contained=no"] if "linux" in target else [])]
        environment["RUSTC_BOOTSTRAP"] = "1"
    subprocess.run(command, cwd=ROOT, env=environment, check=True)
    return next(folder.glob("*.whl"))


def pack_for_npm(manifest: dict[str, Any], command: Path, out: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "bin").mkdir()
        Path(shutil.copy(command, folder / "bin/nests")).chmod(0o755)
        for paper in PAPERS:
            shutil.copy(paper, folder)
        (folder / "package.json").write_text(json.dumps(manifest, indent=2) + "\n")
        subprocess.run(["npm", "pack", "--silent", "--pack-destination", out], cwd=folder, check=True)


def without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("platforms", nargs="*", help=f"of {', '.join(TARGETS)}; by default all")
    parser.add_argument("--profile", default="release")
    parser.add_argument("--out", type=Path, default=ROOT / "target/packages")
    args = parser.parse_args()
    if unknown := set(args.platforms) - set(TARGETS):
        parser.error(f"there is no platform {unknown.pop()}")
    out = args.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    metadata = json.loads(output("cargo", "metadata", "--locked", "--format-version=1"))
    crate = next(crate for crate in metadata["packages"] if crate["name"] == "nests")
    about = {field: crate[field] for field in ("version", "description", "license")}

    for platform in args.platforms or TARGETS:
        with tempfile.TemporaryDirectory() as scratch:
            wheel = build_wheel(TARGETS[platform], args.profile, metadata, Path(scratch))
            shutil.copy(wheel, out)
            with zipfile.ZipFile(wheel) as files:
                inside = next(name for name in files.namelist() if name.endswith("/scripts/nests"))
                program = Path(files.extract(inside, scratch))
            program.chmod(0o755)
            name = f"nests-{about['version']}-{platform}"
            with tarfile.open(out / f"{name}.tar.gz", "w:gz") as archive:
                for file in [program, *PAPERS]:
                    archive.add(file, f"{name}/{file.name}", filter=without_owner)
            system, processor = platform.split("-")
            manifest = {"name": f"nests-{platform}", **about, "os": [system], "cpu": [processor]}
            pack_for_npm(manifest, program, out)

    builds = {f"nests-{platform}": about["version"] for platform in TARGETS}
    manifest = {"name": "nests", **about, "bin": {"nests": "bin/nests"}, "optionalDependencies": builds}
    pack_for_npm(manifest, ROOT / "packaging/launcher.sh", out)
    sums = [f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in out.glob("nests-*")]
    (out / "SHA256SUMS").write_text("".join(sorted(sums)))


if __name__ == "__main__":
    main()

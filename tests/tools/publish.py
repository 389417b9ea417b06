"""Writes a tiny package of each name for every kind of registry, as the static files that such a registry serves.

usage: publish.py DIRECTORY URL NAME...
"""

import base64
import gzip
import hashlib
import io
import json
import sys
import tarfile
import zipfile
from pathlib import Path

Files = dict[str, str | bytes]
ROOT, URL, NAMES = Path(sys.argv[1]), sys.argv[2], sys.argv[3:]
PUBLISHED = "2020-01-01T00:00:00Z"


def as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


def put(path: str, content: str | bytes) -> bytes:
    (ROOT / path).parent.mkdir(parents=True, exist_ok=True)
    (ROOT / path).write_bytes(as_bytes(content))
    return as_bytes(content)


def tar(files: Files, compression: str = "gz") -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}", format=tarfile.USTAR_FORMAT) as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode, entry.mtime = len(as_bytes(content)), 0o755, 1_600_000_000
            archive.addfile(entry, io.BytesIO(as_bytes(content)))
    return buffer.getvalue()


def zipped(files: Files) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def npm(name: str, version: str, program: str, says: str) -> None:
    manifest = {"name": name, "version": version, "main": "index.js", "bin": {name: program}}
    files: Files = {
        "package/package.json": json.dumps(manifest),
        "package/index.js": f"module.exports = '{name}'",
        f"package/{program}": f"#!/usr/bin/env node\nconsole.log('{says}')",
    }
    path = f"npm/{name}/-/{name}-{version}.tgz"
    archive = put(path, tar(files))
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(archive).digest()).decode()
    manifest["dist"] = {"tarball": f"{URL}/{path}", "integrity": integrity, "shasum": hashlib.sha1(archive).hexdigest()}
    put(f"npm/{name}/{version}/index.json", json.dumps(manifest))
    index = ROOT / f"npm/{name}/index.json"
    known = json.loads(index.read_text()) if index.exists() else {"name": name, "versions": {}, "time": {}}
    known["versions"][version], known["time"][version], known["dist-tags"] = manifest, PUBLISHED, {"latest": version}
    index.write_text(json.dumps(known))


def pypi(name: str) -> None:
    about, file = f"{name}-1.0.0.dist-info", f"{name}-1.0.0-py3-none-any.whl"
    files: Files = {
        f"{name}.py": f"def main():\n    print('{name}')\n",
        f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0.0\n",
        f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{about}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
    }
    files[f"{about}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{about}/RECORD"])
    digest = sha256(put(f"pypi/{name}/{file}", zipped(files)))
    put(f"pypi/{name}/index.html", f'<!DOCTYPE html><a href="{file}#sha256={digest}">{file}</a>')


def crate(name: str) -> None:
    files: Files = {
        f"{name}-1.0.0/Cargo.toml": f'[package]\nname = "{name}"\nversion = "1.0.0"\nedition = "2021"\n',
        f"{name}-1.0.0/src/lib.rs": f'pub const NAME: &str = "{name}";',
    }
    digest = sha256(put(f"cargo/files/{name}.crate", tar(files)))
    entry = {"name": name, "vers": "1.0.0", "deps": [], "cksum": digest, "features": {}, "yanked": False}
    put(f"cargo/{name[:2]}/{name[2:4]}/{name}", json.dumps(entry))
    put("cargo/config.json", json.dumps({"dl": f"{URL}/cargo/files/{{crate}}.crate"}))


def go(name: str) -> None:
    module = f"example.test/{name}"
    manifest, versions = f"module {module}\n", f"go/{module}/@v"
    source = f'package {name}\nconst Name = "{name}"\n'
    put(f"{versions}/list", "v1.0.0\n")
    put(f"{versions}/v1.0.0.info", json.dumps({"Version": "v1.0.0", "Time": PUBLISHED}))
    put(f"{versions}/v1.0.0.mod", manifest)
    put(f"{versions}/v1.0.0.zip", zipped({f"{module}@v1.0.0/go.mod": manifest, f"{module}@v1.0.0/a.go": source}))


def maven(name: str) -> None:
    pom = f"<project><modelVersion>4.0.0</modelVersion><groupId>test</groupId><artifactId>{name}</artifactId>"
    for kind, content in {"pom": pom + "<version>1</version></project>", "jar": zipped({name: name})}.items():
        path = f"maven/test/{name}/1/{name}-1.{kind}"
        put(f"{path}.sha1", hashlib.sha1(put(path, content)).hexdigest())


def gems() -> None:
    versions = f"created_at: {PUBLISHED}\n---\n"
    for name in NAMES:
        about = (
            f"--- !ruby/object:Gem::Specification\nname: {name}\nversion: !ruby/object:Gem::Version\n  version: 1.0.0\n"
            f"platform: ruby\nauthors: [test]\nsummary: test\ndependencies: []\nfiles: [lib/{name}.rb]\n"
            "require_paths: [lib]\nspecification_version: 4\n"
        )
        files: Files = {
            "metadata.gz": gzip.compress(about.encode()),
            "data.tar.gz": tar({f"lib/{name}.rb": f"puts '{name}'"}),
        }
        digest = sha256(put(f"gems/gems/{name}-1.0.0.gem", tar(files, "")))
        info = put(f"gems/info/{name}", f"---\n1.0.0 |checksum:{digest}\n")
        versions += f"{name} 1.0.0 {hashlib.md5(info).hexdigest()}\n"
    put("gems/versions", versions)


def conda() -> None:
    packages = {}
    for name in NAMES:
        about = {"name": name, "version": "1.0.0", "build": "0", "build_number": 0, "depends": [], "subdir": "noarch"}
        files: Files = {"info/index.json": json.dumps(about), "info/files": f"bin/{name}", f"bin/{name}": f"echo {name}"}
        archive = put(f"conda/noarch/{name}-1.0.0-0.tar.bz2", tar(files, "bz2"))
        digests = {"md5": hashlib.md5(archive).hexdigest(), "sha256": sha256(archive), "size": len(archive)}
        packages[f"{name}-1.0.0-0.tar.bz2"] = about | digests
    put("conda/noarch/repodata.json", json.dumps({"info": {"subdir": "noarch"}, "packages": packages}))


for number, each in enumerate(NAMES):
    npm(each, "1.0.0", "cli.js", each)
    # A version of pnpm for a project to pin, which says this name.
    npm("pnpm", f"9.0.{number}", "bin/pnpm.cjs", each)
    for publish in [pypi, crate, go, maven]:
        publish(each)
gems()
conda()

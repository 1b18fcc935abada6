"""Which release of its package a file is read as; that decides the conventions of its weights."""

import re
from dataclasses import dataclass

from mlip.importer.unpickle import RefusedError

# The first and last releases whose sources were read; docs/import.md lists what changed between.
CHECKED = {
    "nequip": ("0.7.0", "0.19.1"),
    "SevenNet": ("0.9.0", "0.13.0"),
    "nequix": ("0.1.0", "0.4.5"),
    "schnetpack": ("2.0.0", "2.2.0"),
    "matgl": ("0.9.2", "4.1.2"),
}


def release_of(version: str) -> tuple[int, ...]:
    """Three numbers, and a fourth that puts a development version before its release."""
    numbers = re.match(r"v?(\d+)(?:\.(\d+))?(?:\.(\d+))?", version)
    if not numbers:
        raise RefusedError(f"{version!r} is not a version, such as 0.15.0")
    return (*(int(n or 0) for n in numbers.groups()), int("dev" not in version))


@dataclass(frozen=True)
class Version:
    package: str
    recorded: str | None = None  # in the file
    read_as: str | None = None  # none, where the file's structure says all that matters

    def is_from(self, release: str) -> bool:
        """That release, or a later one."""
        return release_of(self.read_as or "") >= release_of(release)

    def require_known(self, change: str) -> None:
        if self.read_as is None:
            oldest, newest = CHECKED[self.package]
            raise RefusedError(
                f"the file does not say which {self.package} wrote it, and {change}; "
                f"name that release, from {oldest} to {newest}, with --as-version"
            )


def refuse_as_newer(package: str, evidence: str) -> RefusedError:
    newest = CHECKED[package][1]
    return RefusedError(
        f"{evidence}, and the newest {package} that was checked is {newest}. If its model has not "
        f"changed since, give --as-version {newest}, and compare a few forces with {package}'s own"
    )


def settle(package: str, recorded: str | None, named: str | None) -> Version:
    """The user's word goes before the file's."""
    version = Version(package, recorded, named or recorded)
    if version.read_as is None:
        return version
    oldest, newest = CHECKED[package]
    found, first, last = (release_of(v)[:3] for v in (version.read_as, oldest, newest))
    if named and not first <= found <= last:
        raise RefusedError(f"--as-version takes a release of {package} from {oldest} to {newest}")
    if found > last:
        raise refuse_as_newer(package, f"the file is from {package} {recorded}")
    if found < first:
        raise RefusedError(
            f"the file is from {package} {recorded}, and the oldest that is supported is {oldest}; "
            f"a snapshot with that release's model can be read with --as-version {oldest}"
        )
    return version

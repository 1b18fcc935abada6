"""What a check finds, and how a reference model bears on it."""

from dataclasses import dataclass, field
from typing import Literal

from mlip.model import Array

FAR = 2  # the grade above which an atom is far outside the training data
Status = Literal["ok", "doubt", "fail"]


@dataclass
class Finding:
    name: str
    value: float | None
    unit: str
    grade: float | None  # the highest of the structures that it rests on
    status: Status = "ok"
    remark: str = ""
    reference: float | None = None
    tolerance: float | None = None  # a larger difference from the reference raises a doubt
    is_unstable: bool = False  # as some true crystals are, so only a reference can condemn it

    @property
    def is_far(self) -> bool:
        return self.grade is not None and self.grade > FAR

    def doubt_if(self, holds: object, remark: str) -> "Finding":
        if holds and self.status == "ok":
            self.status, self.remark = "doubt", remark
        return self

    def fail_if(self, holds: object, remark: str) -> "Finding":
        if holds and self.status != "fail":
            self.status, self.remark = "fail", remark
        return self

    def unstable_if(self, holds: object, remark: str) -> "Finding":
        self.is_unstable = bool(holds)
        return self.doubt_if(holds, remark)

    def compare(self, other: "Finding") -> None:
        self.reference = other.value
        if self.is_unstable and other.status == "ok" and not self.is_far:
            self.fail_if(True, f"{self.remark}, but not in the reference")
        if self.value is not None and other.value is not None and self.tolerance is not None:
            self.doubt_if(abs(self.value - other.value) > self.tolerance, "unlike the reference")


@dataclass
class Curve:
    plot: tuple[str, str, str]  # its title, and the labels of x and y
    label: str
    x: Array
    y: Array
    is_reference: bool = False
    is_joined: bool = True


@dataclass
class Report:
    findings: list[Finding] = field(default_factory=list)
    curves: list[Curve] = field(default_factory=list)

    def add(
        self, name: str, value: float | None, unit: str, grade: float | None, within: float = 0
    ) -> Finding:
        """`within` is the tolerance against a reference, if it has one."""
        number = None if value is None else float(value)
        self.findings.append(Finding(name, number, unit, grade, tolerance=within or None))
        return self.findings[-1]

    def compare(self, reference: "Report") -> None:
        theirs = {finding.name: finding for finding in reference.findings}
        for finding in self.findings:
            if finding.name in theirs:
                finding.compare(theirs[finding.name])
        for curve in reference.curves:
            curve.is_reference = True
        self.curves += reference.curves

    @property
    def is_sound(self) -> bool:
        return all(finding.status != "fail" for finding in self.findings)

    @property
    def verdict(self) -> str:
        named = {s: [f.name for f in self.findings if f.status == s] for s in ("fail", "doubt")}
        if named["fail"]:
            return f"NOT SOUND for this structure. It fails on: {'; '.join(named['fail'])}."
        doubts = f" Do not rely on: {'; '.join(named['doubt'])}." if named["doubt"] else ""
        return f"Sound for this structure.{doubts}"

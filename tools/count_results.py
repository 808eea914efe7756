"""Reads a subunit stream, and prints how many tests passed, failed and were skipped."""

import sys
from collections import Counter

import subunit
import testtools

if __name__ == "__main__":
    outcomes: Counter[str] = Counter()
    result = testtools.StreamToDict(lambda test: outcomes.update([test["status"]]))
    result.startTestRun()
    subunit.ByteStreamToStreamResult(sys.stdin.buffer, non_subunit_name="output").run(result)
    result.stopTestRun()
    print(outcomes["success"], outcomes["fail"] + outcomes["inprogress"], outcomes["skip"])

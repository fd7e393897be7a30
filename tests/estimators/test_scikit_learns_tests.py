"""scikit-learn's own SVM tests, from the installed package, with our classes in place of its."""

import os
import re
import subprocess
import sys

import pytest
import sklearn

from tests.support import ROOT

AUDITED = "1.9."  # the version whose failures are explained below
WORDING = {
    "test_negative_sample_weights_mask_all_samples",
    "test_negative_weights_svc_leave_just_one_label",
    "test_svc_nonfinite_params",
}
PRIVATE = {"test_tweak_params", "test_svc_raises_error_internal_representation"}
# Each topic is a row in docs/differences.md.
DIFFERENCES = {
    "the last digits": {
        "test_precomputed",
        "test_svc_clone_with_callable_kernel",
        "test_svc_ovr_tie_breaking",
        "test_custom_kernel_not_array_input",
        "test_svm_with_infinite_C",
        "test_svc",
        "test_svc_iris",
    },
    "`max_iter`, `n_iter_`": {
        "test_libsvm_convergence_warnings",
        "test_linear_svm_convergence_warnings",
        "test_timeout",
    },
    "`probability`": {"test_probability_raises_futurewarning", "test_svc_nusvc_probA_probB_deprecated"},
    "sparse queries to a dense model": {"test_bad_input"},
    "a kernel function's result of the wrong shape": {"test_svr_errors"},
    "`nu` so small that the reduced hulls meet": {"test_n_iter_libsvm"},
    "`dual`": {"test_linearsvc_parameters"},
}


@pytest.mark.slow
def test_most_pass_and_every_failure_is_explained(tmp_path):
    modules = ["sklearn.svm.tests.test_svm", "sklearn.svm.tests.test_sparse"]
    options = ["-q", "-rA", "--tb=no", "-p", "tests.swapped_svm", "-p", "no:cacheprovider", "--pyargs"]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-m", "pytest", *options, *modules]
    output = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout
    passed, failed = (
        re.findall(rf"^{word} \S*::(\w+)", output, re.MULTILINE) for word in ("PASSED", "(?:FAILED|ERROR)")
    )
    assert failed and len(passed) >= 4 * len(failed), output[-3000:]
    if sklearn.__version__.startswith(AUDITED):
        assert set(failed) <= WORDING.union(PRIVATE, *DIFFERENCES.values())
    manual = (ROOT / "docs/differences.md").read_text()
    assert [topic for topic in DIFFERENCES if f"| {topic} |" not in manual] == []

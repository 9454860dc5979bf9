"""Which CPUs can replay which."""

import pytest

from overdub.explorer.host.cpu import require_fit
from overdub.logfmt.errors import BadInput

WIDE = {"osxsave", "xsavec", "avx", "avx512f"}


@pytest.mark.parametrize(
    ("recorded", "refusal"),
    [
        (WIDE, None),
        (set(), None),
        (WIDE - {"avx512f"}, None),
        (WIDE - {"avx512f", "xsavec"}, "has avx512f"),
        (WIDE | {"sha"}, "lacks sha"),
    ],
)
def test_a_cpu_is_refused_by_name(recorded, refusal):
    try:
        require_fit(recorded, WIDE)
    except BadInput as error:
        assert refusal and refusal in str(error)
    else:
        assert refusal is None

import pytest

import knnrs


@pytest.fixture
def on_threads():
    """Runs a function on one, two and five threads, and returns the three results."""
    before = knnrs.get_num_threads()
    yield lambda work: [knnrs.set_num_threads(count) or work() for count in (1, 2, 5)]
    knnrs.set_num_threads(before)

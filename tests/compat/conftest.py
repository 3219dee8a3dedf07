"""Fixtures that bring back what each pinned release left on a machine."""

import pytest

from compat import sample_home
from compat.releases import RELEASES, load


@pytest.fixture(params=RELEASES)
def release(request):
    return request.param


@pytest.fixture
def upgraded(world, release):
    """A world with the files that the release left, and the present code."""
    sample_home.restore_files(world, load(release, "home/files"))
    return world

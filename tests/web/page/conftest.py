import pytest
from support.browser import SIZES, Tab, chromium
from support.served import Served


@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(params=SIZES)
def size(request):
    return request.param


@pytest.fixture
def make_tab(browser):
    made = []

    def make(*arguments, **options):
        made.append(Tab(browser, *arguments, **options))
        return made[-1]

    yield make
    for tab in made:
        tab.close()


@pytest.fixture
def visit(world, make_tab, size):
    """Start the server, and give a tab that is signed in at this path."""
    return lambda path="/", *options: make_tab(Served(world, *options), size).sign_in(path)


@pytest.fixture
def open_page(make_tab):
    """Like `visit`, for a test that chooses its own world and size."""
    return lambda world, path="/", size="wide": make_tab(Served(world), size).sign_in(path)

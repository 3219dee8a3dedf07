import pytest
from support.browser import FIREFOX, SIZES, Tab, chromium, driver, firefox
from support.served import Served


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("each_browser"):
        metafunc.parametrize("browser", ["chromium", "firefox"], indirect=True)


@pytest.fixture(scope="package")
def playwright():
    with driver() as playwright:
        yield playwright


@pytest.fixture(scope="package")
def open_chromium(playwright):
    with chromium(playwright) as browser:
        yield browser


@pytest.fixture
def browser(request, playwright):
    if getattr(request, "param", "chromium") == "chromium":
        yield request.getfixturevalue("open_chromium")
    elif not FIREFOX:
        pytest.skip("Debian's firefox-esr is not installed")
    else:
        with firefox(playwright) as browser:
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

import pandas as pd
import pytest

from tests.networks.small import KEY, random_network


@pytest.fixture(scope="module")
def frame():
    return pd.DataFrame(random_network(0).sample(KEY, 400))

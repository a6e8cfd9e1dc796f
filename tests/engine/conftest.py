import pytest

from webhook.manifests.policy_files import built_in_policies


@pytest.fixture(scope="session")
def built_in():
    return built_in_policies()

import os
import shutil
from contextlib import contextmanager
from uuid import uuid4

import pytest

from flows import api
from flows.store import files, head, replica, uploading
from tests import s3
from tests.stores import FIRST, LAST, SMALL, small_days, write_days


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    pytest.importorskip("obstore")
    if url := os.environ.get("INFLUENCE_TEST_S3"):
        yield url
    elif shutil.which("weed"):
        with s3.seaweed(tmp_path_factory.mktemp("s3")) as url:
            yield url
    else:
        pytest.skip("needs SeaweedFS")


class Cloud:
    """The tests' own way into the bucket, and the machines from which the product reaches it."""

    def __init__(self, server, relay, patch, scratch):
        self.client, self.relay, self._patch, self._scratch = s3.client(server), relay, patch, scratch
        self.prefix = uuid4().hex
        self.store = self.url("store")

    def url(self, name):
        return f"s3://{s3.BUCKET}/{self.prefix}/{name}"

    def put(self, name, content):
        self.client.put(f"{self.prefix}/{name}", content)

    def listing(self, name="store"):
        folder = f"{self.prefix}/{name}"
        return {meta["path"][len(folder) + 1 :] for meta in self.client.list(folder).collect()}

    def objects(self, name="store"):
        return {
            key: bytes(self.client.get(f"{self.prefix}/{name}/{key}").bytes()) for key in self.listing(name)
        }

    def restore(self, objects, name="store"):
        for key, content in objects.items():
            self.put(f"{name}/{key}", content)
        return self.url(name)

    def delete(self, *names):
        self.client.delete([f"{self.prefix}/{name}" for name in names])

    def machine(self, name):
        """From now on, the product runs with this machine's disk. Returns its cache folder."""
        self._patch.setenv("INFLUENCE_CACHE_DIR", str(folder := self._scratch / f"machine-{name}"))
        return folder


@contextmanager
def cloud_at(server, scratch):
    with s3.Relay(server) as relay, pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        # Should the library ever look for a metadata service, it finds the relay.
        for name in ("AWS_ENDPOINT_URL", "AWS_METADATA_ENDPOINT"):
            patch.setenv(name, relay.url)
        for name, value in s3.CREDENTIALS.items():
            patch.setenv(name, value)
        patch.setattr(files, "REPLICAS", {})
        # No request is made by the clock, so that they can be counted.
        patch.setattr(head, "LEASE_SECONDS", 3600)
        patch.setattr(uploading, "COMMIT_SECONDS", 3600)
        patch.setattr(replica, "LOOK_SECONDS", 3600)
        cloud = Cloud(server, relay, patch, scratch)
        cloud.machine("first")
        yield cloud
        assert not [call for call in relay.calls if call.key.startswith("latest/")]


@pytest.fixture
def cloud(server, tmp_path):
    with cloud_at(server, tmp_path) as cloud:
        yield cloud


@pytest.fixture(scope="session")
def days():
    return small_days()


@pytest.fixture(scope="session")
def posts(days, tmp_path_factory):
    return write_days(tmp_path_factory.mktemp("folder") / "posts", days)


@pytest.fixture(scope="session")
def local_chain(server, posts, tmp_path_factory):
    store = tmp_path_factory.mktemp("chain") / "store"
    api.backfill(posts, since=FIRST, until=LAST, store=store, settings=SMALL)
    return store


@pytest.fixture(scope="session")
def chain_objects(server, posts, tmp_path_factory):
    """The objects of a store that lacks the last of the four days."""
    with cloud_at(server, tmp_path_factory.mktemp("cloud")) as cloud:
        api.nightly(posts, as_of=LAST, store=cloud.store, settings=SMALL)
        return cloud.objects()

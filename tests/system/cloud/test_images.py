"""Who gets which image from Glance. The administrator's project also plays the stranger."""

import secrets
import subprocess

import pytest

from bootstrapper._control.image.upload import upload_image
from bootstrapper._control.launchers.openstack import images
from bootstrapper._shared.errors import Failure
from tests.system.cloud.workers import cloud_of

pytestmark = [pytest.mark.cloud, pytest.mark.timeout(400)]


@pytest.fixture(scope="module")
def clouds(address):
    return {user: cloud_of(user) for user in ("demo", "admin", "service")}


@pytest.fixture
def glance(tenant):
    return tenant.admin.image


@pytest.fixture
def name(glance):
    name = f"image-{secrets.token_hex(4)}"
    yield name
    for image in list(glance.images(visibility="all")):
        if image.name.startswith(name):
            glance.delete_image(image)


@pytest.fixture
def upload(clouds, name, tmp_path):
    def upload(user, release, visibility=None):
        subprocess.run(
            ["qemu-img", "create", "-q", "-f", "qcow2", tmp_path / "disk", f"{release}M"], check=True
        )
        return upload_image(clouds[user], tmp_path / "disk", name, print, visibility)

    return upload


@pytest.fixture
def found(clouds, name):
    return lambda user, wanted=name: images.find_image(clouds[user], wanted)["id"]


def test_an_upgrade_stays_public_and_a_tenants_own_image_wins(upload, found, glance, name):
    first = upload("service", 1, "public")
    second = upload("admin", 2)
    assert found("demo") == second != first
    shown = glance.get(f"/images/{second}").json()
    assert (shown["visibility"], shown["hw_architecture"]) == ("public", "x86_64")

    own = upload("demo", 3)
    assert (found("demo"), found("admin"), glance.get_image(second).name) == (own, second, name)
    with pytest.raises(Failure, match="may not upload a public image"):
        upload("demo", 4, "public")
    assert found("demo") == own
    glance.deactivate_image(own)
    assert found("demo") == second
    with pytest.raises(Failure, match="is deactivated"):
        found("demo", own)


def test_the_command_publishes_an_image_that_is_up_to_date(upload, found, cli, name):
    image = upload("admin", 1, "private")
    with pytest.raises(Failure, match="has no image"):
        found("demo")
    cli.environment |= {"OS_USERNAME": "admin", "OS_PROJECT_NAME": "admin"}
    assert cli("image", "upload", "disk", "--name", name, "--visibility", "public").out.strip() == image
    assert found("demo") == image


@pytest.mark.parametrize(("owner", "member"), [("demo", "admin"), ("admin", "demo")])
def test_a_shared_image_is_booted_once_it_is_accepted_and_so_is_its_upgrade(
    upload, found, glance, clouds, owner, member
):
    first, project = upload(owner, 1), clouds[member].log_in().project_id
    with pytest.raises(Failure, match="has no image"):
        found(member)
    glance.post(f"/images/{first}/members", json={"member": project})
    with pytest.raises(Failure, match=f"give its id, {first}"):
        found(member)
    glance.put(f"/images/{first}/members/{project}", json={"status": "accepted"})
    assert found(member) == first
    second = upload(owner, 2)
    assert found(member) == second != first


def test_a_strangers_community_image_is_not_booted_under_the_default_name(upload, found, name, monkeypatch):
    upload("admin", 1, "community")
    image = upload("admin", 2)
    assert found("demo") == image
    monkeypatch.setattr(images, "DEFAULT_IMAGE", name)
    with pytest.raises(Failure, match=f"give its id, {image}"):
        found("demo")
    assert found("demo", image) == image


def test_the_one_active_image_is_found_behind_a_page_of_unfinished_ones(tenant, upload, found, name):
    image = upload("demo", 1)
    for _ in range(26):
        tenant.connection.image.post("/images", json={"name": name})
    assert found("demo") == image

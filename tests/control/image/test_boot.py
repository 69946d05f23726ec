"""The worker image, booted. Each boot checks many things, because a boot takes seconds."""

import base64
import gzip
import hashlib
import json
import os
import re
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from bootstrapper._control.image.dependencies import dependencies_of, own_distribution
from bootstrapper._control.launchers.host.qemu import kvm_is_usable, qemu_command, write_config_drive
from bootstrapper._shared.protocol.console_lines import has_ended, words_in
from tests.control.image.guests import boot, machine, report, reports, running
from tests.control.image.metadata_service import metadata_service
from tests.lab import parts
from tests.lab.images import worker_image
from tests.lab.network import isolated_network

pytestmark = [pytest.mark.vm, pytest.mark.timeout(300)]

ORDER = base64.encodebytes(os.urandom(3_000_000))
METADATA = "169.254.169.254"


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """A copy, since another run of the tests may rebuild the lab's."""
    parts.program("zstd", "apt-get install zstd")
    return shutil.copyfile(worker_image(), tmp_path_factory.mktemp("image") / "worker.qcow2")


@pytest.fixture(scope="module")
def ordinary_boot(image, tmp_path_factory):
    """A boot as the QEMU launcher makes it, with user-data that reports on the guest."""
    script = report(
        date="date +%s",
        sockets="cat /proc/net/tcp /proc/net/tcp6 /proc/net/udp /proc/net/udp6 | grep -v local_address",
        programs="for exe in /proc/[0-9]*/exe; do [ -e $exe ] && cat ${exe%exe}comm; done",
        accounts="cat /etc/passwd /etc/shadow 2>/dev/null",
        network="ip -4 address; ip route; cat /etc/resolv.conf",
        etc="ls /etc",
        authorities="python3 -c 'import ssl; print(len(ssl.create_default_context().get_ca_certs()))'",
        debians_authorities="ls /usr/share/ca-certificates/mozilla | wc -l",
        command="command -v bootstrapper",
        installed="ls /usr/local/lib/python3.*/dist-packages",
        deadline="timeout -s KILL 1 sleep 100 2>/dev/null; echo $?",
        arguments="cat /proc/cmdline",
        imports="PYTHONVERBOSE=1 bootstrapper worker </dev/null 2>&1 | grep -E '^import .(re|msgspec|boot)'",
        guards="/worker/init; PYTHONPATH=/worker python3 -m worker_init",
    )
    script += b"timeout -s KILL 630 sha256sum <<'ORDER'\n" + ORDER + b"ORDER\nexit 7\n"
    folder = tmp_path_factory.mktemp("with space, and comma")
    before, started = image.stat(), time.time()
    with isolated_network():
        console = boot(qemu_command(name="a,b", image=image, folder=folder, user_data=script))
    return {"console": console, "during": (started, time.time()), "before": before, **reports(console)}


def test_the_image_is_one_small_qcow2_file(image):
    info = json.loads(subprocess.check_output(["qemu-img", "info", "--output=json", image]))
    assert info["format"] == "qcow2"
    assert "backing-filename" not in info
    assert image.stat().st_size < 120_000_000


def test_a_large_order_arrives_whole_and_a_failing_script_ends_in_power_off(ordinary_boot):
    assert hashlib.sha256(ORDER).hexdigest() in ordinary_boot["console"]
    assert re.search(r"user-data exited with 7\n.*powering off\n.*Power down", ordinary_boot["console"])


def test_the_base_image_is_not_written(image, ordinary_boot):
    assert image.stat().st_mtime_ns == ordinary_boot["before"].st_mtime_ns


def test_nothing_listens_and_nobody_can_log_in(ordinary_boot):
    assert ordinary_boot["sockets"] == ""
    assert set(ordinary_boot["programs"].split()) == {"init", "python3", "udhcpc", "user-data"}
    assert ordinary_boot["accounts"] == "root:*:0:0:root:/root:/bin/sh"


def test_without_network_data_the_guest_uses_dhcp(ordinary_boot):
    for fact in ["inet 10.0.2.15/24", "default via 10.0.2.2", "nameserver 10.0.2.3"]:
        assert fact in ordinary_boot["network"]


def test_the_clock_is_the_hosts(ordinary_boot):
    started, ended = ordinary_boot["during"]
    assert started - 5 <= int(ordinary_boot["date"]) <= ended + 5


def test_the_image_has_debians_authorities_and_no_settings_of_the_build_machine(ordinary_boot):
    assert int(ordinary_boot["authorities"]) == int(ordinary_boot["debians_authorities"]) > 100
    assert not {"apt", "hostname", "pip.conf", "machine-id"} & set(ordinary_boot["etc"].split())


def test_the_command_and_its_dependencies_are_there_at_the_versions_installed_here(ordinary_boot):
    assert ordinary_boot["command"] == "/worker/bin/bootstrapper"
    there = set(re.findall(r"(\S+)-(\S+)\.dist-info", ordinary_boot["installed"].lower()))
    pins = dependencies_of(own_distribution()).pins
    here = {tuple(pin.lower().replace("-", "_").split("==")) for pin in pins}
    assert "paramiko" in dict(there)
    assert there <= here


def test_timeout_kills(ordinary_boot):
    assert ordinary_boot["deadline"].endswith("137")


def test_the_init_refuses_to_run_unless_it_is_pid_1(ordinary_boot):
    assert ordinary_boot["guards"].count("refusing to run") == 2


def test_an_emulated_guest_skips_the_boot_loader_and_keeps_its_arguments(ordinary_boot):
    assert "panic=-1" in ordinary_boot["arguments"]
    assert ("BOOT_IMAGE=" in ordinary_boot["arguments"]) == kvm_is_usable()


def test_the_worker_imports_from_the_pack(ordinary_boot):
    loaders = dict(re.findall(r"import '(\S+)' # <(\S+)", ordinary_boot["imports"]))
    for module in ["re", "msgspec", "bootstrapper._worker.main"]:
        assert loaders[module] == "packed_modules.PackedLoader"


def test_on_a_host_without_zstd_the_guest_boots_through_the_bios(image, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    for name in ["qemu-system-x86_64", "qemu-img", "mcopy"]:
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    script = report(arguments="cat /proc/cmdline")
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(tmp_path / "bin"))
        command = qemu_command(name="w", image=image, folder=tmp_path, user_data=script)
    with isolated_network():
        assert "BOOT_IMAGE=vmlinuz" in reports(boot(command))["arguments"]


def config_folder(tmp_path, **files):
    folder = tmp_path / "drive/openstack/latest"
    folder.mkdir(parents=True)
    for name, data in files.items():
        (folder / name.replace("_json", ".json")).write_bytes(data)
    return tmp_path / "drive"


def test_static_network_data_from_vfat_is_applied_and_a_panic_does_not_run_user_data_twice(image, tmp_path):
    default = {"network": "0.0.0.0", "netmask": "0.0.0.0", "gateway": "10.0.2.2"}
    far = {"network": "2001:db8:9::", "netmask": "ffff:ffff:ffff::", "gateway": "2001:db8:1::1"}
    network_data = {
        "links": [
            {"id": "b", "type": "ovs", "ethernet_mac_address": "FA:16:3E:00:00:0B", "mtu": 1400},
            {"id": "a", "type": "phy", "ethernet_mac_address": "fa:16:3e:00:00:0a", "mtu": None},
        ],
        "networks": [
            {"link": "b", "type": "ipv4", "ip_address": "10.0.2.77", "netmask": "255.255.255.0"}
            | {"routes": [default]},
            {"link": "a", "type": "ipv6", "ip_address": "2001:db8:1::5/64", "routes": [far]},
        ],
        "services": [{"type": "dns", "address": "192.0.2.53"}],
    }
    script = report(
        b="ip address show $(basename $(dirname $(grep -l :0b /sys/class/net/*/address)))",
        a="ip address show $(basename $(dirname $(grep -l :0a /sys/class/net/*/address)))",
        routes="ip route; ip -6 route",
        resolver="cat /etc/resolv.conf",
        host="ping -c 1 10.0.2.2",
    )
    script += b"stty -F /dev/console onlcr; echo c >/proc/sysrq-trigger\n"
    files = config_folder(
        tmp_path, user_data=gzip.compress(script), network_data_json=json.dumps(network_data).encode()
    )
    drive = tmp_path / "config.fat"
    subprocess.run(["mformat", "-i", drive, "-C", "-f", "1440", "-v", "config-2", "::"], check=True)
    subprocess.run(["mcopy", "-i", drive, "-s", files / "openstack", "::"], check=True)
    devices = [
        *("-device", "ide-hd,drive=root,bus=ide.0,bootindex=0"),
        *("-drive", f"if=virtio,format=raw,file={drive}"),
        *("-nic", "user,model=e1000,mac=fa:16:3e:00:00:0a"),
        *("-nic", "user,model=virtio-net-pci,mac=fa:16:3e:00:00:0b"),
    ]
    with isolated_network():
        console = boot(machine(image, tmp_path, "q35") + devices)
    seen = reports(console)
    assert "mtu 1400" in seen["b"]
    assert re.findall(r"inet (\S+)", seen["b"]) == ["10.0.2.77/24"]
    assert "inet6 2001:db8:1::5/64" in seen["a"]
    assert "inet " not in seen["a"]
    assert "default via 10.0.2.2" in seen["routes"]
    assert "2001:db8:9::/48 via 2001:db8:1::1" in seen["routes"]
    assert seen["resolver"] == "nameserver 192.0.2.53"
    assert "1 packets received" in seen["host"]
    assert console.count("init: running user-data") == 1
    assert re.search(r"Kernel panic.*not run twice.*Power down", console, re.DOTALL)


@contextmanager
def neutron_network(tmp_path):
    """A tap with dnsmasq, as Neutron runs it. The only route to the metadata address is a classless one."""
    dnsmasq = parts.program("dnsmasq", "apt-get install dnsmasq-base")
    if not Path("/dev/net/tun").exists():
        parts.missing("needs /dev/net/tun")
    with isolated_network():
        Path("/proc/sys/net/ipv6/conf/default/accept_dad").write_text("0")
        for command in [
            "tuntap add tap0 mode tap",
            "address add 192.0.2.2/24 dev tap0",
            "address add 2001:db8::2/64 dev tap0",
            f"address add {METADATA}/32 dev lo",
            "link set tap0 up",
        ]:
            subprocess.run(["ip", *command.split()], check=True)
        options = [
            *("--no-daemon", "--conf-file=/dev/null", "--port=0", "--no-ping", "--enable-ra"),
            f"--dhcp-leasefile={tmp_path / 'leases'}",
            "--dhcp-range=192.0.2.50,192.0.2.50",
            "--dhcp-range=2001:db8::50,2001:db8::50,64",
            "--dhcp-option=option:router,192.0.2.99",
            f"--dhcp-option=option:classless-static-route,{METADATA}/32,192.0.2.2,0.0.0.0/0,192.0.2.1",
            "--dhcp-option=option:mtu,1450",
            "--dhcp-option=option:dns-server,192.0.2.53",
        ]
        with subprocess.Popen([dnsmasq, *options]) as server:
            try:
                yield ["-nic", "tap,id=n,ifname=tap0,script=no,model=virtio-net-pci,mac=fa:16:3e:00:00:01"]
            finally:
                server.kill()


def drive_for_both_dhcps(tmp_path, **files):
    xorriso = parts.program("xorriso", "apt-get install xorriso")
    network_data = {
        "links": [{"id": "a", "type": "ovs", "ethernet_mac_address": "fa:16:3e:00:00:01"}],
        "networks": [{"link": "a", "type": "ipv4_dhcp"}, {"link": "a", "type": "ipv6_dhcpv6-stateful"}],
    }
    folder = config_folder(tmp_path, network_data_json=json.dumps(network_data).encode(), **files)
    drive = tmp_path / "iso"
    subprocess.run([xorriso, "-as", "mkisofs", "-J", "-r", "-V", "config-2", "-o", drive, folder], check=True)
    return drive


def test_user_data_comes_from_the_metadata_service_by_a_classless_route(image, tmp_path):
    script = report(network="ip address; ip route; cat /etc/resolv.conf")
    disk = ["-device", "virtio-scsi-pci", "-device", "scsi-hd,drive=root", "-device", "scsi-cd"]
    with neutron_network(tmp_path) as nic, metadata_service(METADATA, 80, openstack=script):
        network = reports(boot(machine(image, tmp_path, "pc") + disk + nic))["network"]
    for fact in ["192.0.2.50/24", "mtu 1450", f"{METADATA} via 192.0.2.2", "nameserver 192.0.2.53"]:
        assert fact in network
    assert re.findall(r"default via (\S+)", network) == ["192.0.2.1"]


def test_a_link_that_comes_up_late_gets_its_addresses(image, tmp_path):
    drive = drive_for_both_dhcps(tmp_path, user_data=report(network="ip address"))
    monitor = tmp_path / "monitor"
    os.mkfifo(monitor_in := monitor.with_suffix(".in"))
    monitor.with_suffix(".out").touch()
    command = [*machine(image, tmp_path, "pc"), "-S", "-monitor", f"pipe:{monitor}"]
    command += ["-device", "ide-hd,drive=root,bootindex=0", "-cdrom", drive]
    with neutron_network(tmp_path) as nic, running(command + nic) as guest:
        monitor_in.write_text("set_link n off\ncont\n")
        assert any("config drive on" in line for line in guest.stdout)
        time.sleep(3)
        monitor_in.write_text("set_link n on\n")
        network = reports(guest.stdout.read())["network"]
    assert "inet 192.0.2.50/24" in network
    assert "inet6 2001:db8::50/128" in network


def test_under_nova_a_guest_that_has_run_nothing_stays_to_have_its_console_read(image, tmp_path):
    nova = ["-smbios", "type=1,product=A vendor's own,family=Virtual Machine"]
    write_config_drive(tmp_path / "iso", name="w", user_data=b"#cloud-config\n")
    disks = ["-device", "ide-hd,drive=root,bootindex=0", "-cdrom", tmp_path / "iso"]
    command = machine(image, tmp_path, "pc") + nova + disks
    with isolated_network(), running(command) as guest:
        console = ""
        while not has_ended(console) and (line := guest.stdout.buffer.readline()):
            console += line.decode(errors="replace")
        assert words_in(console).endswith("this image runs only scripts")
        with pytest.raises(subprocess.TimeoutExpired):
            guest.wait(3)


def test_with_no_user_data_the_guest_says_so_and_powers_off(image, tmp_path):
    disks = ["-device", "ide-hd,drive=root,bootindex=0", "-cdrom", drive_for_both_dhcps(tmp_path)]
    with neutron_network(tmp_path) as nic, metadata_service(METADATA, 80):
        console = boot(machine(image, tmp_path, "pc") + disks + nic)
    assert "config drive on /dev/sr0" in console
    assert "eth0 has 2001:0db8:0000:0000:0000:0000:0000:0050 from DHCPv6" in console
    assert re.search(r"there is no user-data\n.*powering off\n.*Power down", console)

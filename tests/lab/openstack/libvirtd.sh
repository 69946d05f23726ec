#!/bin/sh
# Runs libvirt in a mount namespace of its own, so that its account and files never touch the host.
set -e
layers=$(mktemp -d)
mkdir "$layers/upper" "$layers/work" "$layers/etc"
mount -t overlay overlay -o "lowerdir=/etc,upperdir=$layers/upper,workdir=$layers/work" "$layers/etc"
mount --bind "$layers/etc" /etc
for folder in /var/cache /var/lib /var/log; do
    mount -t tmpfs tmpfs $folder
done
mkdir -p /etc/libvirt /var/log/libvirt

# libvirt looks this account up, though it runs the guests as root here.
getent passwd libvirt-qemu >/dev/null || useradd --system --user-group libvirt-qemu
echo 'auth_unix_rw = "none"' >/etc/libvirt/libvirtd.conf
cat >/etc/libvirt/qemu.conf <<END
user = "root"
group = "root"
dynamic_ownership = 0
remember_owner = 0
security_driver = "none"
cgroup_controllers = []
namespaces = []
END

virtlogd &
exec libvirtd

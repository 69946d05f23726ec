#!/bin/sh
# Runs in the new root file system, once the packages and the files of root/ are in it.
set -e
useradd --create-home --groups frr,frrvty --shell /usr/bin/vtysh admin
echo admin:admin | chpasswd --crypt-method SHA512
rm -f /etc/ssh/ssh_host_* /etc/resolv.conf
echo appliance >/etc/hostname
ln -sf /usr/bin/busybox /usr/sbin/init
ln -sf /usr/bin/busybox /usr/sbin/reboot

# Without watchfrr, vtysh saves the configuration itself, as the user who has logged in.
chown frr:frrvty /etc/frr /etc/frr/frr.conf
chmod 775 /etc/frr
chmod 660 /etc/frr/frr.conf

# tiny-initramfs cannot load a compressed module.
release=$(ls /usr/lib/modules)
find /usr/lib/modules -name 'virtio_blk.ko.xz' -exec busybox unxz {} +
depmod "$release"
mktirfs -o /boot/initrd -m no -M no --include-modules=virtio_blk "$release"

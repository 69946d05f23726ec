"""Workers on this machine: a child process, or a virtual machine under QEMU."""

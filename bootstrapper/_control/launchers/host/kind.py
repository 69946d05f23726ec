"""`--on local` and `--on qemu`."""

from pathlib import Path

from bootstrapper._control.launchers.base import Accept, Exchange, Launcher, LauncherKind, Settings


class Local(LauncherKind, frozen=True):
    is_local = True

    @staticmethod
    def build(settings: Settings, accept: Accept) -> tuple[Launcher, Exchange]:
        from bootstrapper._control.launchers.host import exchange, local

        return local.LocalLauncher(), exchange.Receiver(accept)


class Qemu(LauncherKind, frozen=True):
    image: str | None = None

    def settings(self) -> Settings:
        return {} if self.image is None else {"image": str(Path(self.image).expanduser().absolute())}

    @staticmethod
    def check(settings: Settings) -> None:
        from bootstrapper._control.launchers.host import qemu

        qemu.find_qemu(qemu.image_of(settings))

    @staticmethod
    def build(settings: Settings, accept: Accept) -> tuple[Launcher, Exchange]:
        from bootstrapper._control.launchers.host import exchange, qemu

        return qemu.QemuLauncher(), exchange.Receiver(accept)

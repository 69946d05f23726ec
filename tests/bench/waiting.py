"""A hundred appliances with processors of their own: a fake command line that waits, behind a real sshd."""

from tests.bench import fleet, report
from tests.bench.contenders import NORNIR, OURS
from tests.bench.one_router import require_exactly
from tests.bench.report import against
from tests.lab.frr import Router

REPLY_SECONDS, MEMORY_MB = 0.05, 200

# The account's shell. It waits without starting a program, by reading from a pipe that nobody writes to.
SHELL = f"""#!/bin/bash
set -- $SSH_CONNECTION
file=${{0%/*}}/configured/$3 mode=
exec 3<>"${{0%/*}}/silence"
stty -echo
while printf 'fake%s# ' "$mode"; read -r line; do
    echo "$line"
    read -rt {REPLY_SECONDS} -u 3
    case $line in
        'show version') echo 'FRRouting 8.4.4 (fake)' ;;
        'show running-config') mapfile -t lines <"$file"; printf '%s\\n' 'frr version' "${{lines[@]}}" end ;;
        'configure terminal') mode='(config)' ;;
        end) mode= ;;
        exit) exit ;;
        ''|'terminal '*) ;;
        *) if [[ $mode ]]; then echo "$line" >>"$file"; else echo "% Unknown command: $line"; fi ;;
    esac
done
"""


class WaitingFakes(Router):
    def __init__(self, work):
        super().__init__(ssh_address="0.0.0.0", daemons={})
        self.work = work

    def start_frr(self):
        shell = self.folder / "shell"
        shell.write_text(SHELL)
        shell.chmod(0o755)
        (self.folder / "configured").mkdir()
        self.inside("mkfifo", "--mode", "666", self.folder / "silence")
        self.inside("usermod", "--shell", shell, self.username)
        # A login must not take the tool's processor either.
        self.inside("chpasswd", "--crypt-method", "MD5", input=f"{self.username}:{self.password}")

    def start_sshd(self):
        super().start_sshd(f"MaxStartups {2 * len(self.work)}", "UsePAM no", "PrintLastLog no")

    def reset(self):
        for address in self.work:
            self._file(address).write_text("")
            self._file(address).chmod(0o666)

    def check(self, _output):
        for address, lines in self.work.items():
            require_exactly(lines, self._file(address).read_text())

    def _file(self, address):
        return self.folder / "configured" / address


def waiting(bench):
    title = f"{fleet.COUNT} appliances that only wait, {fleet.AT_A_TIME} at a time"
    report.heading(
        title,
        f"Each is a fake command line that takes {REPLY_SECONDS * 1000:.0f} ms over every reply, and gets 10 "
        "lines that name it. One real OpenSSH serves them all, without PAM and with a cheap password hash.",
    )
    with WaitingFakes(fleet.work_of_fleet()) as fakes:
        results = fleet.race(bench, fakes)
    must = against(results, OURS, 1, NORNIR)
    if OURS in results:
        peak = max(sample.memory + sample.worker_memory for sample in results[OURS])
        must += f"; {report.verdict(peak < MEMORY_MB)}: {peak:.0f} MB with the launcher, limit {MEMORY_MB}"
    return report.goals([[title, must, against(results, OURS, 0.6, NORNIR)]])

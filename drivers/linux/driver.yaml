version: 1
description: A Linux host's POSIX shell. A command is rejected by its exit code
evidence: {kind: real, detail: "Debian 12 with bash and dash, over OpenSSH 9.2; BusyBox 1.35, over Dropbear 2022.83"}

ntc_platform: linux

transports:
  ssh: {}
  telnet: {}

modes:
  # The user's own prompt may be anything, and shows no exit code.
  login:
    prompt: '(?!bootstrapper:).{0,200}[$#%>]'
    at_login: true
  shell:
    prompt: 'bootstrapper:(?P<status>\d+):'
    from: login
    # A history would have secrets in it.
    # The prompt starts on a new line, since output need not end in one.
    enter: >-
      unset PROMPT_COMMAND; export PS1="$(printf '\nbootstrapper:$?: ')" PS2='bootstrapper:more: ' ENV=
      HISTFILE=/dev/null TERM=dumb PAGER=cat SYSTEMD_PAGER=cat DEBIAN_FRONTEND=noninteractive;
      command -v bash >/dev/null && exec bash --noediting --norc --noprofile +H +o history; exec sh
mode: shell
continuation: 'bootstrapper:more:'

values: {shell: true}
# A terminal drops the rest of a longer line without a word.
longest_line: 4000
reads: '^(sudo )?(cat|grep|test|ls|stat|id|uname)( [^;&|<>`$(]*)?$'

# Other users cannot log in until the boot is over, and root should not start work before then either.
ready: test ! -e /run/nologin
busy: '^E: Could not get lock '
questions:
  '^\[sudo\] password for \S+:$': <password>

config: {mode: shell, idempotent: false}
saves_itself: true
put: sftp

set_password:
  mode: shell
  own: passwd
  lines: if [ "$(id -u)" = 0 ]; then passwd -- <username>; else sudo passwd -- <username>; fi

reboot:
  command: if [ "$(id -u)" = 0 ]; then reboot; else sudo reboot; fi
  boot_id: {command: cat /proc/sys/kernel/random/boot_id, expect: '^[0-9a-f-]{36}$'}

"""A machine reached over SSH.

The address is `[USER@]HOST[:PORT]`, where HOST may be an alias. `~/.ssh/config` (`ProxyJump` too),
the SSH agent and `known_hosts` apply. Nothing ever prompts, so a key with a passphrase must be in
the agent. An unknown or changed host key is refused, whatever `StrictHostKeyChecking` says. The SSH
agent is never forwarded. Without `slots`, a machine runs four agents.

The machine needs `sh` and the usual small tools, as Linux and macOS have them. Commands get the
environment of `ssh HOST COMMAND`, which reads no login profile; `~/.local/bin`, `/usr/local/bin`
and `/opt/homebrew/bin` are added to the end of its `PATH`. Where systemd has
`KillUserProcesses=yes`, run `loginctl enable-linger`, or jobs end with the connection.

A call is one round trip to one of at most 16 shells that stay open (two, if it carries more than
8 KiB of input). Jobs hold no session, so sshd's defaults mean two connections however many run.
One look serves all jobs: every 1/64 s at first, and every 2 s once they have been quiet for 8 s.
A machine is unreachable after 20 s without a connection (`ConnectTimeout`), or 40 s without an
answer to keep-alives (`ServerAliveInterval`, `ServerAliveCountMax`).
"""

from flywheel.runtime.ssh._group import open_ssh

__all__ = ["open_ssh"]

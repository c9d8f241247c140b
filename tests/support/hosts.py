"""Several hosts on one switch, as network namespaces that reach nothing else."""

import os
import shutil
import subprocess
from contextlib import ExitStack

_HOLD = "mount -t tmpfs tmpfs /dev/shm && ip link set lo up && echo && read -r line"


def can_make_hosts():
    tools = all(map(shutil.which, ("unshare", "nsenter", "ip", "nft")))
    return tools and not subprocess.run(["unshare", "--net", "--mount", "true"]).returncode


class Host:
    """It has a /dev/shm of its own, and the same files otherwise."""

    def __init__(self, stack, address=""):
        self._stack, self.address = stack, address
        command = ["unshare", "--net", "--mount", "sh", "-c", _HOLD]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        holder = stack.enter_context(subprocess.Popen(command, **pipes))
        assert holder.stdout.readline()
        self.pid = holder.pid

    def command(self, *words):
        return [
            "nsenter",
            f"-t{self.pid}",
            "-n",
            "-m",
            f"--wd={os.path.realpath('.')}",
            *map(str, words),
        ]

    def run(self, script):
        subprocess.run(self.command("sh", "-ec", script), check=True)

    def start(self, *words, **options):
        process = self._stack.enter_context(subprocess.Popen(self.command(*words), **options))
        self._stack.callback(process.terminate)
        return process


class Network(ExitStack):
    def __enter__(self):
        self._switch, self._ports = Host(self), {}
        self._switch.run(
            "ip link add switch up type bridge mcast_snooping 0; nft add table netdev loss;"
            # A real switch costs these cores nothing.
            "echo 0 > /proc/sys/net/bridge/bridge-nf-call-iptables || true"
        )
        return self

    def host(self):
        number = len(self._ports) + 1
        host = Host(self, f"10.77.0.{number}")
        port = self._ports[host] = f"port{number}"
        hook = f"type filter hook ingress device {port} priority 0;"
        self._switch.run(
            f"ip link add {port} up master switch type veth peer name eth0 netns {host.pid};"
            f"nft add chain netdev loss {port} '{{ {hook} }}'"
        )
        host.run(
            f"ip address add {host.address}/24 dev eth0; ip link set eth0 up;"
            "ip route add 224.0.0.0/4 dev eth0"
        )
        return host

    def cutting_off(self, host):
        """The command for it. The link stays up, so nobody is told."""
        return self._switch.command("ip", "link", "set", self._ports[host], "nomaster")

    def join(self, host):
        self._switch.run(f"ip link set {self._ports[host]} master switch")

    def lose(self, percent):
        """Of all frames, at random."""
        rules = [
            f"nft add rule netdev loss {port} numgen random mod 100 lt {percent} drop"
            for port in (self._ports.values() if percent else ())
        ]
        self._switch.run(";".join(["nft flush table netdev loss", *rules]))

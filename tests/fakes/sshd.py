"""A real sshd on loopback addresses, with throwaway keys, and an ssh configuration for it."""

import contextlib
import getpass
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest


def _keygen(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return path.with_suffix(".pub").read_text()


@contextlib.contextmanager
def cluster(folder, preludes, *, strangers=()):
    """Serve a node for each name in `preludes`, and yield the path of the ssh configuration.

    A node runs its prelude, a line of shell, before each command. The keys of `strangers` are
    unknown to the client. Nothing listens for the node named `down`, nor for any other name.
    """
    sshd = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
    if not sshd:
        pytest.skip("needs sshd, from openssh-server")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # its privilege-separation folder
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    addresses = {name: f"127.0.1.{number}" for number, name in enumerate(preludes, start=1)}
    host_key = _keygen(folder / "host_key")
    _keygen(folder / "user_key")
    known = (name for name in preludes if name not in strangers)
    (folder / "known_hosts").write_text(
        "".join(f"[{addresses[n]}]:{port} {host_key}" for n in known)
    )

    server = [f"Port {port}", f"HostKey {folder}/host_key", "StrictModes no", "PidFile none"]
    server += [f"AuthorizedKeysFile {folder}/user_key.pub", "PasswordAuthentication no"]
    # An empty home keeps the user's own login scripts out of the tests.
    server += ["PermitUserRC no", "MaxStartups 200", f"SetEnv HOME={folder}"]
    server += [f"ListenAddress {address}" for address in addresses.values()]
    client = []
    for name, address in addresses.items():
        server.append(f"Match LocalAddress {address}")
        server.append(f'ForceCommand {preludes[name]}; eval "$SSH_ORIGINAL_COMMAND"')
        client += [f"Host {name}", f"HostName {address}"]
    client += ["Host *", "HostName 127.0.2.1", f"Port {port}", f"User {getpass.getuser()}"]
    client += [f"IdentityFile {folder}/user_key", "IdentitiesOnly yes", "IdentityAgent none"]
    client += [f"UserKnownHostsFile {folder}/known_hosts", "GlobalKnownHostsFile /dev/null"]
    (folder / "sshd_config").write_text("\n".join(server) + "\n")
    (folder / "ssh_config").write_text("\n".join(client) + "\n")

    log = folder / "sshd.log"
    with subprocess.Popen([sshd, "-D", "-f", folder / "sshd_config", "-E", log]) as process:
        try:
            while not log.exists() or log.read_text().count("Server listening") < len(addresses):
                assert process.poll() is None, log.read_text()
                time.sleep(0.02)
            yield folder / "ssh_config"
        finally:
            process.terminate()

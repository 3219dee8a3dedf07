"""Another machine: a World behind a real sshd on loopback, with its own keys, config and home."""

import contextlib
import glob
import json
import os
import shutil
import socket
import subprocess
import tomllib

import psutil
from support.cable import Cable
from support.world import eventually

SSH, SSHD = shutil.which("ssh"), "/usr/sbin/sshd"
# With this library, sshd reads its users from a file of ours.
_PLACES = (glob.glob(f"/usr/{folder}/libnss_wrapper.so") for folder in ("lib/*", "lib64"))
OWN_USERS = next((path for found in _PLACES for path in found), None)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def new_key(file):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", file], check=True)
    return file.with_suffix(".pub").read_text().strip()


def write_machines(world, own=None, **entries):
    """Add to the world's machines.toml."""
    file = world.home / ".config/surrogate/machines.toml"
    file.parent.mkdir(parents=True, exist_ok=True)
    known = tomllib.loads(file.read_text()) if file.exists() else {}
    lines = [f"name = {json.dumps(own or known.get('name', 'laptop'))}"]
    for name, entry in (known.get("machines", {}) | entries).items():
        lines += [f"[machines.{name}]", *(f"{k} = {json.dumps(v)}" for k, v in entry.items())]
    file.write_text("\n".join(lines) + "\n")
    return file


class Machine:
    def __init__(self, world, name, shell="bash", config=(), cuttable=False, inside=()):
        """`config` are more lines for sshd. `inside` goes before its command."""
        self.world, self.name, self._inside = world, name, inside
        self.folder = world.path / f"sshd-{name}"
        self.folder.mkdir()
        self.host_key = new_key(self.folder / "host")
        self._key = new_key(self.folder / "key")
        self.authorize()
        (world.home / ".local/bin").mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileExistsError):
            self.program.symlink_to(shutil.which("surrogate", path=world.env["PATH"]))
        self.user, self._env = self._own_user(shutil.which(shell))
        variables = " ".join(f'"{key}={value}"' for key, value in world.env.items())
        self._config = [
            *config,  # sshd takes the first value of each keyword.
            f"HostKey {self.folder}/host",
            f"AuthorizedKeysFile {self.folder}/authorized_keys",
            f"SetEnv {variables}",
            *("PidFile none", "StrictModes no", "PermitUserRC no", "UsePAM no", "PrintMotd no"),
            *("PasswordAuthentication no", "KbdInteractiveAuthentication no", "PrintLastLog no"),
            "KexAlgorithms curve25519-sha256",  # The default takes a third of a second.
        ]
        self._server, self.port = None, None
        self.start()
        self.cable = Cable(self.port) if cuttable else None
        write_machines(world, name)

    @property
    def program(self):
        return self.world.home / ".local/bin/surrogate"

    def authorize(self, options=""):
        (self.folder / "authorized_keys").write_text(f"{options} {self._key}\n".lstrip())

    def start(self):
        if os.getuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)  # It confines its unprivileged half there.
        config, log = self.folder / "config", self.folder / "log"
        for _ in range(5):  # Another test may take the port first.
            port = self.port or free_port()
            config.write_text("\n".join([f"ListenAddress 127.0.0.1:{port}", *self._config, ""]))
            log.write_text("")
            quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            argv = [*self._inside, SSHD, "-D", "-f", config, "-E", log]
            self._server = server = subprocess.Popen(argv, env=self._env, cwd="/", **quiet)
            eventually(lambda server=server: "listening" in self.log() or server.poll() is not None)
            if server.poll() is None:
                self.port = port
                return
        raise AssertionError(self.log())

    def log(self):
        return (self.folder / "log").read_text()

    def logins(self):
        return self.log().count("Accepted publickey")

    def introduce_to(self, near):
        """ssh ignores HOME, so a wrapper on PATH gives it a config."""
        config, port = near.path / "ssh_config", self.cable.port if self.cable else self.port
        near.script("ssh", f'exec {SSH} -F {config} "$@"')
        (self.folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {self.host_key}\n")
        lines = [
            *("HostName 127.0.0.1", f"Port {port}", f"User {self.user}"),
            *(f"IdentityFile {self.folder}/key", "IdentitiesOnly yes", "IdentityAgent none"),
            *(f"UserKnownHostsFile {self.folder}/known_hosts", "GlobalKnownHostsFile none"),
        ]
        with config.open("a") as file:
            file.write("\n  ".join([f"Host {self.name}", *lines]) + "\n")
        write_machines(near, **{self.name: {}})

    def far_ends(self):
        return self.world.running(lambda argv: "far-end" in argv[1:4])

    def shut_down(self):
        """sshd overwrites its environment, so the world cannot find it."""
        if self._server and self._server.poll() is None:
            below = psutil.Process(self._server.pid).children(recursive=True)
            self._server.kill()
            self._server.wait()
            for process in below:
                with contextlib.suppress(psutil.Error):
                    if process.name().startswith("sshd"):
                        process.kill()

    def stop(self):
        self.shut_down()
        if self.cable:
            self.cable.close()

    def _own_user(self, shell):
        if not OWN_USERS:
            return psutil.Process().username(), {}
        users, groups = self.folder / "passwd", self.folder / "group"
        me = f"far:*:{os.getuid()}:{os.getgid()}::{self.world.home}:{shell}"
        users.write_text(f"{me}\nsshd:*:65534:65534::/run/sshd:/bin/false\n")
        groups.write_text(f"far:*:{os.getgid()}:\n")
        files = {"NSS_WRAPPER_PASSWD": str(users), "NSS_WRAPPER_GROUP": str(groups)}
        return "far", {"LD_PRELOAD": OWN_USERS, **files}

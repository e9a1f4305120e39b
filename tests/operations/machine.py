"""A bare Debian in a folder, which has nothing of the checkout or of its tools."""

import shlex
import shutil
import subprocess
from pathlib import Path


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, (done.stdout + done.stderr)[-5000:]
    return done.stdout


class Machine:
    def __init__(self, image, root):
        self.root, self.shared = root, [Path("/proc"), Path("/dev")]
        self.env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "AWS_EC2_METADATA_DISABLED": "true"}
        self.user, self.folder = "0:0", "/"
        run("cp", "-a", f"{image}/.", root)
        root.chmod(0o755)
        shutil.copy("/etc/hosts", root / "etc")

    def path(self, inside):
        return self.root / Path(self.folder, inside).relative_to("/")

    def share(self, folder):
        """It appears under the same name."""
        self.path(folder).mkdir(parents=True, exist_ok=True)
        self.shared.append(folder)

    def trust(self, certificates):
        shutil.copy(certificates, self.path("/usr/local/share/ca-certificates/added.crt"))
        self.sh("update-ca-certificates")

    def prefix(self, **env):
        """Runs the command that follows it in there. Its mounts end with it."""
        mounts = [shlex.join(["mount", "--rbind", str(f), str(self.path(f))]) for f in self.shared]
        variables = [f"{name}={value}" for name, value in (self.env | env).items()]
        enter = ["chroot", f"--userspec={self.user}", str(self.root)]
        enter += ["/usr/bin/env", "-i", "-C", self.folder, *variables]
        script = " && ".join([*mounts, f'exec {shlex.join(enter)} "$@"'])
        return ["unshare", "--mount", "sh", "-c", script, "enter"]

    def sh(self, script, **env):
        return run(*self.prefix(**env), "/bin/sh", "-ec", script)

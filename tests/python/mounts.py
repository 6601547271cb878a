import subprocess

import pytest


def with_own_mounts(script):
    """The start of a command line that runs the rest as "$@" of a script with private mounts."""
    unshare = ["unshare", "--map-root-user", "--mount"]
    probe = [*unshare, "mount", "-t", "tmpfs", "none", "."]
    if subprocess.run(probe, capture_output=True, check=False).returncode != 0:
        pytest.skip("this system gives a process no mounts of its own")
    return [*unshare, "sh", "-c", script, "sh"]

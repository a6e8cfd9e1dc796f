"""This module finds kustomize or Helm, and runs it in the sandbox."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence

from webhook.documents.source import FileError, Source, read_stream
from webhook.rendering.sandbox import NoSandbox, run_confined

TIMEOUT_SECONDS = 120

# The program gets none of the user's environment variables that start like this.
_DROPPED_VARIABLES = re.compile(r"KUBE|HELM_|KUSTOMIZE_", re.IGNORECASE)
_FIXED_VARIABLES = {
    "KUBECONFIG": os.devnull,
    "KUBERC": "off",
    # Some builds of kubectl first ask the API server's version. An invalid port makes that fail.
    "KUBERNETES_MASTER": "http://127.0.0.1:99999",
    # Even without the network, Git could clone a file:// base from elsewhere on the machine.
    "GIT_ALLOW_PROTOCOL": "none",
}
# These variables are set to the scratch folder, so that the user's plugins and logins do not load.
_FOLDER_VARIABLES = "HELM_CACHE_HOME HELM_CONFIG_HOME HELM_DATA_HOME DOCKER_CONFIG TMPDIR"


class NotRendered(Exception):
    """A build gave no output. The error's text says why, and goes into the report."""


class NotInstalled(NotRendered):
    """The program that a build needs is not on the PATH."""


class NeedsFetch(NotRendered):
    """A build needs a download, and --fetch was not given."""


class ProgramFailed(Exception):
    """The program ended with an error. Its `message` may quote a Secret, so it is never shown.
    `explain_failure` makes an error of it that can be."""

    def __init__(self, message: str) -> None:
        self.message = message


def find(*names: str) -> str:
    """Return the path of the first of these programs that is installed."""
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        raise NotInstalled(f"{' or '.join(names)} is not installed")
    # A snap package's launcher needs privileges that the sandbox denies, so run its program itself.
    folder, name = os.path.split(os.path.abspath(path))
    in_snap = os.path.join(os.path.dirname(folder), name, "current", name)
    return shutil.which(in_snap) or os.path.abspath(path)


def run(program: str, arguments: Sequence[str], scratch: str, name: str) -> Source:
    """Return what the program prints, as a source called `name`. `scratch` holds its inputs.
    Raise NotRendered, or ProgramFailed if the program ran and ended with an error."""
    tool = os.path.basename(program)
    environment = {k: v for k, v in os.environ.items() if not _DROPPED_VARIABLES.match(k)}
    environment |= _FIXED_VARIABLES | dict.fromkeys(_FOLDER_VARIABLES.split(), scratch)
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        try:
            status = run_confined(
                [program, *arguments],
                scratch,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                env=environment,
                timeout=TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise NotRendered(f"{tool} did not finish in {TIMEOUT_SECONDS} s") from None
        except NoSandbox as error:
            raise NotRendered(f"{tool} is run only without the network, and {error}") from None
        except OSError as error:
            raise NotRendered(f"{tool} could not be run: {error.strerror}") from None
        except ValueError:
            raise NotRendered(f"a name or parameter for {tool} is not valid text") from None
        if status:
            errors.seek(0)
            raise ProgramFailed(errors.read(2**20).decode(errors="surrogateescape"))
        output.seek(0)
        try:
            return read_stream(output, name)
        except FileError as error:
            raise NotRendered(f"{tool}'s output cannot be read: {error.cause}") from None

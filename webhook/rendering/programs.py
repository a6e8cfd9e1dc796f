"""This module finds kustomize or Helm, and runs it in the sandbox, and says why it failed."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence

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
_DOWNLOAD = "Render it yourself, and pipe the output into `trimtab check -`"
# `_CAUSES` maps a pattern in the program's message to the cause that the report gives.
_CAUSES = {
    r"missing in charts/": "a dependency is not under charts/; run `helm dependency build` first",
    r"requires kubeVersion": "its kubeVersion excludes the version that --kubernetes-version sets",
    r"validation: chart\.": "its Chart.yaml lacks a field or has a wrong one",
    r"kustomization\.yaml is empty|invalid Kustomization": "a kustomization is empty or not valid",
    r"--enable-helm": f"it needs --enable-helm, which Flux and Trimtab do not give. {_DOWNLOAD}",
    r"dial tcp|failed to run '\S*git |'git' program": "it needs a remote file of a kind that is "
    f"never downloaded. {_DOWNLOAD}",
    r"invalid release name|release name .* (is invalid|exceeds)": "the release's name is not valid",
    r"plugins disabled": "it needs a plugin, and Trimtab runs none",
    r"unknown flag: --skip-schema": "its schema refers to another, which needs Helm 3.16 or later",
    r'unknown field "buildMetadata"': "Trimtab needs kustomize 4.5, or kubectl 1.24, or later",
    r"security; file|permission denied": "it refers to a file that it may not read",
    r"no such file or directory": "it refers to a file or folder that does not exist",
    r"unable to find one of": "it includes a folder that has no kustomization",
    r"specifications of the schema": "the values do not fit the chart's schema",
    r"execution error at": "a template refuses the values, with `required` or `fail`",
    r"yaml: |YAML": "some YAML is not valid",
}


class NotRendered(Exception):
    """A build gave no output. The error's text says why, and goes into the report."""


class NotInstalled(NotRendered):
    """The program that a build needs is not on the PATH."""


class NeedsFetch(NotRendered):
    """A build needs a download, and --fetch was not given."""


class ProgramFailed(Exception):
    """The program ended with an error. Its `message` may quote a Secret, so it is never shown. It
    only chooses among fixed sentences, and among the names of the build's own files."""

    def __init__(self, message: str) -> None:
        self.message = message

    def explained(
        self, files: Mapping[str, str], command: Sequence[str], has_gitops_settings: bool
    ) -> NotRendered:
        """Return an error that names the cause, the file, and a command that shows the message.

        `files` maps each path that the program may mention to the name that the report gives it.
        `command` leaves out the settings from Flux or Argo CD, since they may be secret.
        """
        message, place = self.message, ""
        causes = (f": {text}" for pattern, text in _CAUSES.items() if re.search(pattern, message))
        # Both programs name each file that led to the error, so the last one named is at fault.
        if found := [(message.rfind(path), len(path), path) for path in files if path in message]:
            start, length, path = max(found)
            line = re.match(r":\d{1,6}\b", message[start + length :])
            place = f" in {files[path]}{line[0] if line else ''}"
        settings = " with the settings that Flux or Argo CD adds" if has_gitops_settings else ""
        hint = f"To see its message, run `{shlex.join(command)}`{settings}"
        return NotRendered(f"{command[0]} failed{place}{next(causes, '')}. {hint}")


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

"""This module says why and where a build failed, without quoting kustomize or Helm.

Those programs quote the input that they refuse, which may be a Secret. Their message is
therefore only used to choose among fixed sentences, and among the names of the build's own files.
"""

import re
import shlex
from collections.abc import Mapping, Sequence

from webhook.rendering.programs import NotRendered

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


def explain_failure(
    message: str, files: Mapping[str, str], command: Sequence[str], has_gitops_settings: bool
) -> NotRendered:
    """Return an error that names the cause, the file, and a command that shows the message.

    `files` maps each path that the program may mention to the name that the report gives it.
    `command` leaves out the settings from Flux or Argo CD, since they may be secret.
    """
    causes = (f": {text}" for pattern, text in _CAUSES.items() if re.search(pattern, message))
    cause = next(causes, "")
    place = ""
    # Both programs name each file that led to the error, so the last one named is at fault.
    if mentions := [(message.rfind(path), len(path), path) for path in files if path in message]:
        start, length, path = max(mentions)
        line = re.match(r":\d{1,6}\b", message[start + length :])
        place = f" in {files[path]}{line[0] if line else ''}"
    settings = " with the settings that Flux or Argo CD adds" if has_gitops_settings else ""
    return NotRendered(
        f"{command[0]} failed{place}{cause}. "
        f"To see its message, run `{shlex.join(command)}`{settings}"
    )

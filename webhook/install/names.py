"""Names that the installer, the server and deploy/ agree on. Clusters store them: never rename."""

from webhook.engine.model import API_VERSION

NAME = "trimtab"
DEFAULT_NAMESPACE = "trimtab-system"
NAME_LABEL = "app.kubernetes.io/name"

OWN_SECRET = "trimtab-certificates"
CERT_MANAGER_SECRET = "trimtab-cert-manager"
# On a Secret whose contents the server issued, and so may replace.
ISSUED = "trimtab.dev/issued"
# On a Namespace that the installer made, and so may delete.
CREATED = "trimtab.dev/created"
# On the ClusterRoleBinding, which outlives an emergency stop: the last install's options.
OPTIONS = "trimtab.dev/options"
# On a Policy: a label for the built-in ones, and what the installer took as its defaults.
BUILT_IN = "trimtab.dev/built-in"
DEFAULTS = "trimtab.dev/defaults"

# Separate field managers, so that neither takes the other's fields away.
INSTALLER = "trimtab-install"
SERVER = "trimtab-server"

POLICIES = f"/apis/{API_VERSION}/policies"
CONFIGURATIONS = {
    "mutate": "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations",
    "validate": "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations",
}
# A configuration that exists for a moment, while the installer finds out why calls fail.
PROBE = "trimtab-probe"

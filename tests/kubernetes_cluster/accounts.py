"""Service accounts and their rights."""

from kubernetes_cluster.programs import wait_for

_RBAC = "rbac.authorization.k8s.io"
# Those that the operator's Helm chart gives to the account `flink`.
FLINK_RULES = [
    {"apiGroups": [""], "resources": ["pods", "configmaps"], "verbs": ["*"]},
    {"apiGroups": ["apps"], "resources": ["deployments", "deployments/finalizers"], "verbs": ["*"]},
]


def create_account(admin, namespace, name, rules):
    named = {"metadata": {"name": name}}
    binding = {
        "roleRef": {"apiGroup": _RBAC, "kind": "Role", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": namespace}],
    }
    admin.create(f"/api/v1/namespaces/{namespace}/serviceaccounts", named)
    admin.create(f"/apis/{_RBAC}/v1/namespaces/{namespace}/roles", named | {"rules": rules})
    admin.create(f"/apis/{_RBAC}/v1/namespaces/{namespace}/rolebindings", named | binding)
    if rules:  # the authorizer learns of them a moment later
        wait_for(lambda: _may(admin, namespace, name, rules[0]), f"the rights of {name}")


def _may(admin, namespace, account, rule):
    resource, _, subresource = rule["resources"][0].partition("/")
    action = {
        "namespace": namespace,
        "group": rule["apiGroups"][0],
        "resource": resource,
        "subresource": subresource,
        "verb": rule["verbs"][0],
        "name": next(iter(rule.get("resourceNames", [])), ""),
    }
    review = {"spec": {"user": f"system:serviceaccount:{namespace}:{account}", "resourceAttributes": action}}
    return admin.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"]["allowed"]


def token_of(admin, namespace, account):
    path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
    return admin.create(path, {"spec": {"expirationSeconds": 24 * 3600}})["status"]["token"]

package deploy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

// apiServer is a Kubernetes with no nodes and no controllers: it checks objects, and runs nothing.
type apiServer struct {
	t          *testing.T
	url        string
	client     *http.Client
	kubeconfig string
}

func startAPIServer(t *testing.T) *apiServer {
	program := testserver.FindConda(t, "kube-apiserver")
	etcd, certs, addr := testserver.StartLinkedEtcd(t), testserver.NewCerts(t), testserver.FreeAddr(t)
	k := &apiServer{t, "https://" + addr, &http.Client{Transport: &http.Transport{TLSClientConfig: certs.TLS()}}, filepath.Join(t.TempDir(), "kubeconfig")}
	testkit.Replace(t, k.kubeconfig, fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: test,
  clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}],
  users: [{name: test, user: {client-certificate: %q, client-key: %q}}],
  contexts: [{name: test, context: {cluster: test, user: test}}]}`, k.url, certs.CAFile, certs.CertFile, certs.KeyFile))
	testserver.Start(t, func() bool { status, _ := k.call("GET", "/readyz", nil); return status == http.StatusOK }, program,
		"--etcd-servers=http://"+etcd.Addr, "--bind-address=127.0.0.1", "--secure-port="+strings.TrimPrefix(addr, "127.0.0.1:"),
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
		"--tls-cert-file="+certs.CertFile, "--tls-private-key-file="+certs.KeyFile, "--client-ca-file="+certs.CAFile,
		"--service-account-issuer="+k.url, "--service-account-key-file="+certs.CertFile, "--service-account-signing-key-file="+certs.KeyFile,
		"--disable-admission-plugins=ServiceAccount", "--cert-dir="+t.TempDir())
	return k
}

// call gives a status of zero if there is no answer.
func (k *apiServer) call(method, path string, object any) (status int, answer []byte) {
	body, err := json.Marshal(object)
	testkit.Must(k.t, err)
	request, err := http.NewRequest(method, k.url+path, bytes.NewReader(body))
	testkit.Must(k.t, err)
	response, err := k.client.Do(request)
	if err != nil {
		return 0, []byte(err.Error())
	}
	defer response.Body.Close()
	answer, err = io.ReadAll(response.Body)
	testkit.Must(k.t, err)
	return response.StatusCode, answer
}

func (k *apiServer) must(method, path string, object any) []byte {
	k.t.Helper()
	status, answer := k.call(method, path, object)
	if status/100 != 2 {
		k.t.Fatalf("%s %s: %d %s", method, path, status, answer)
	}
	return answer
}

func (k *apiServer) get(path string, object any) {
	k.t.Helper()
	testkit.Must(k.t, json.Unmarshal(k.must("GET", path, nil), object))
}

func (k *apiServer) helm(args ...string) string {
	k.t.Helper()
	return testserver.Helm(k.t, append(args, "--kubeconfig", k.kubeconfig, "--namespace", "limits")...)
}

func (k *apiServer) addRestrictedNamespace(name string) {
	k.must("POST", "/api/v1/namespaces", json.RawMessage(fmt.Sprintf(
		`{"metadata": {"name": %q, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`, name)))
}

// addOperatorKind stands in for one of Prometheus Operator's definitions. It takes any spec.
func (k *apiServer) addOperatorKind(kind string) {
	plural := strings.ToLower(kind) + "s"
	k.must("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", json.RawMessage(fmt.Sprintf(
		`{"metadata": {"name": "%[1]s.monitoring.coreos.com"}, "spec": {"group": "monitoring.coreos.com", "scope": "Namespaced",
		"names": {"plural": %[1]q, "kind": %[2]q}, "versions": [{"name": "v1", "served": true, "storage": true,
		"schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}}`, plural, kind)))
	testserver.Eventually(k.t, kind, func() bool {
		_, answer := k.call("GET", "/apis/monitoring.coreos.com/v1", nil)
		return bytes.Contains(answer, []byte(plural))
	})
}

// tryPod makes a pod of a template, in a dry run. The pod standard is enforced on pods, and not on what makes them.
func (k *apiServer) tryPod(namespace string, template map[string]any) (status int, answer []byte) {
	template["metadata"].(map[string]any)["name"] = "trial"
	return k.call("POST", "/api/v1/namespaces/"+namespace+"/pods?dryRun=All&fieldValidation=Strict", template)
}

package deploy

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"go.yaml.in/yaml/v3"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

const chart = "helm/flyball"

// sidecarOf reads the pod template in the chart's notes.
func sidecarOf(t *testing.T, notes string, template any) {
	t.Helper()
	testkit.Must(t, yaml.Unmarshal([]byte(regexp.MustCompile(`(?s)\n    metadata:.*?\n\n`).FindString(notes)), template))
}

func (k *apiServer) wantRestricted(namespace string, template map[string]any) {
	k.t.Helper()
	if status, answer := k.tryPod(namespace, template); status != http.StatusCreated {
		k.t.Errorf("%d %s", status, answer)
	}
	delete(template["spec"].(map[string]any), "securityContext")
	if _, answer := k.tryPod(namespace, template); !bytes.Contains(answer, []byte("violates PodSecurity")) {
		k.t.Errorf("the standard is not enforced: %s", answer)
	}
}

// podOf gives a workload's template, with the volumes that a StatefulSet would add.
func (k *apiServer) podOf(workload string) map[string]any {
	var object struct {
		Spec struct {
			Template             map[string]any
			VolumeClaimTemplates []struct{ Metadata struct{ Name string } }
		}
	}
	k.get("/apis/apps/v1/namespaces/limits/"+workload, &object)
	spec := object.Spec.Template["spec"].(map[string]any)
	for _, claim := range object.Spec.VolumeClaimTemplates {
		spec["volumes"] = append(spec["volumes"].([]any), map[string]any{"name": claim.Metadata.Name, "persistentVolumeClaim": map[string]any{"claimName": "c"}})
	}
	return object.Spec.Template
}

// certificates gives each one's PEM, by namespace and name.
func (k *apiServer) certificates() map[string]map[string][]byte {
	var list struct {
		Items []struct {
			Metadata struct{ Namespace, Name string }
			Data     map[string][]byte
		}
	}
	k.get("/api/v1/secrets?fieldSelector=type=kubernetes.io/tls", &list)
	all := map[string]map[string][]byte{}
	for _, secret := range list.Items {
		all[secret.Metadata.Namespace+"/"+secret.Metadata.Name] = secret.Data
	}
	return all
}

func TestChartInstallsAndUpgradesUnderTheRestrictedStandard(t *testing.T) {
	k := startAPIServer(t)
	k.addRestrictedNamespace("limits")
	k.addRestrictedNamespace("shop")
	k.helm("install", "flyball", chart, "--set=image=flyball:1")
	k.wantRestricted("limits", k.podOf("statefulsets/flyball"))
	before := k.certificates()

	k.addOperatorKind("PodMonitor")
	k.addOperatorKind("PrometheusRule")
	notes := k.helm("upgrade", "flyball", chart, "--set=image=flyball:2", "--values=testdata/everything.yaml")
	k.wantRestricted("limits", k.podOf("statefulsets/flyball"))
	k.wantRestricted("limits", k.podOf("statefulsets/flyball-agent"))
	var sidecar map[string]any
	sidecarOf(t, notes, &sidecar)
	sidecar["spec"].(map[string]any)["securityContext"] = json.RawMessage(`{"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}}`)
	k.wantRestricted("shop", sidecar)

	after := k.certificates()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(before["limits/flyball-ca"]["tls.crt"])
	added, err := tls.X509KeyPair(after["shop/flyball-agent-etcd"]["tls.crt"], after["shop/flyball-agent-etcd"]["tls.key"])
	testkit.Must(t, err)
	_, err = added.Leaf.Verify(x509.VerifyOptions{Roots: roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	testkit.Must(t, err)
	delete(after, "shop/flyball-agent-etcd")
	if len(before) != 4 || !reflect.DeepEqual(before, after) {
		t.Errorf("the upgrade changed the certificates %v", slices.Collect(maps.Keys(before)))
	}

	var rule struct{ Spec any }
	var alerts any
	k.get("/apis/monitoring.coreos.com/v1/namespaces/limits/prometheusrules/flyball", &rule)
	testkit.Must(t, yaml.Unmarshal([]byte(read(t, "prometheus/alerts.yaml")), &alerts))
	var dashboard struct{ Data map[string]string }
	k.get("/api/v1/namespaces/limits/configmaps/flyball-dashboard", &dashboard)
	if !reflect.DeepEqual(rule.Spec, alerts) || dashboard.Data["flyball.json"] != read(t, "grafana/dashboard.json") {
		t.Error("the chart's alerts or dashboard differ from their files")
	}

	// The way to hand the Secrets over, and the other kind of volume under another name.
	k.helm("upgrade", "flyball", chart, "--set=image=flyball:2,certificates.create=false")
	if kept := k.certificates(); !reflect.DeepEqual(kept["limits/flyball-ca"], before["limits/flyball-ca"]) {
		t.Error("the authority was not kept")
	}
	k.helm("install", "other", chart, "--set=image=flyball:2,controller.storage.size=")
	k.wantRestricted("limits", k.podOf("statefulsets/other-flyball"))
}

func TestChartLetsMonitorsReachOnlyMetrics(t *testing.T) {
	rendered := testserver.Helm(t, "template", "flyball", chart, "--set=image=flyball:1,agent.enabled=true", "--show-only=templates/networkpolicy.yaml")
	var reached []string
	for document := range strings.SplitSeq(rendered, "---\n") {
		var policy struct {
			Spec struct{ Ingress []struct{ Ports, From any } }
		}
		testkit.Must(t, yaml.Unmarshal([]byte(document), &policy))
		for _, rule := range policy.Spec.Ingress {
			if strings.Contains(fmt.Sprint(rule.From), "prometheus") {
				reached = append(reached, fmt.Sprint(rule.Ports))
			}
		}
	}
	if want := "[map[port:9773]]"; !slices.Equal(reached, []string{want, want}) {
		t.Errorf("they reach %v of the controllers and the shared agents", reached)
	}
}

func TestChartNamesAMistakenValue(t *testing.T) {
	for value, want := range map[string]string{
		"agent.enable=true": "enable", "namespaces=shop": "namespaces", "controller.replicas=5": "replicas",
		"monitoring.interval=5": "interval", "networkPolicies.enabled=false": "networkPolicies",
	} {
		command := exec.Command(testserver.FindConda(t, "helm"), "template", chart, "--set=image=flyball:1,"+value)
		command.Env = []string{"HOME=" + t.TempDir()}
		out, err := command.CombinedOutput()
		if _, complaint, _ := strings.Cut(string(out), "specifications of the schema"); err == nil || !strings.Contains(complaint, want) {
			t.Errorf("%s: %v\n%.500s", value, err, out)
		}
	}
}

// TestChartAsProcesses runs the controllers, the shared agent and the notes' sidecar, with nothing changed but addresses and paths.
func TestChartAsProcesses(t *testing.T) {
	values := []string{"flyball", chart, "--namespace=limits", "--set=image=flyball:1,agent.enabled=true",
		`--set-json=policies={"shop": {"policies": [{"name": "checkout", "adapt": {"p99": "200ms"}}, {"name": "users", "rate": "9/s", "key": "ip", "scope": "instance"}]}}`}
	_, rendered, _ := strings.Cut(testserver.Helm(t, slices.Concat([]string{"install", "--dry-run=client"}, values)...), "\nMANIFEST:\n")
	objects, notes, _ := strings.Cut(rendered, "\nNOTES:\n")
	m := testserver.ParseManifest(t, objects)
	for i := range 3 {
		testkit.Must(t, m.Pair(t, "flyball-controller-etcd").Leaf.VerifyHostname(fmt.Sprintf("flyball-%d.flyball-etcd.limits.svc", i)))
	}

	scraped, proxy, shared := testserver.FreeAddr(t), testserver.FreeAddr(t), testserver.FreeAddr(t)
	controllers, toEtcd := m.Controllers(t, "flyball-agents.limits.svc:9773", scraped)
	for _, c := range controllers {
		c.Start(t, c.Web)
	}
	service := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer service.Close()
	var sidecar testserver.PodTemplate
	sidecarOf(t, notes, &sidecar)
	m.Pod(t, sidecar, "", slices.Concat(toEtcd, []string{":9773", scraped, ":8000", proxy, "http://127.0.0.1:8080", service.URL})...).
		Start(t, proxy, "--web.listen-address="+testserver.FreeAddr(t)) // in place of the default, which is on loopback
	m.Pod(t, m["StatefulSet/flyball-agent"].Spec.Template, "",
		slices.Concat(toEtcd, []string{":9771", shared, ":8081", testserver.FreeAddr(t), ":9772", testserver.FreeAddr(t), ":9773", testserver.FreeAddr(t)})...).
		Start(t, shared)

	testserver.Eventually(t, "a reading of p99", func() bool {
		response, err := http.Get("http://" + controllers[0].Web + "/api/v1/policies")
		testkit.Must(t, err)
		defer response.Body.Close()
		var status struct {
			Policies []struct{ Signals []struct{ Reading *float64 } }
		}
		testkit.Must(t, json.NewDecoder(response.Body).Decode(&status))
		return testserver.Answers("http://"+proxy)() && len(status.Policies) > 0 && status.Policies[0].Signals[0].Reading != nil
	})
	if testserver.Answers("http://" + scraped + "/v1/check?policy=checkout")() {
		t.Error("any pod can spend the sidecar's allowances")
	}
	check := testserver.Answers("http://" + shared + "/v1/check?policy=checkout")
	testserver.Eventually(t, "the shared agent to admit", check)

	// As kubectl exec does.
	for _, command := range [][]string{{"status"}, {"pin", "checkout", "1/h", "--for=1h"}, {"block", "users", "192.0.2.1", "--for=1h"}} {
		c := controllers[1]
		testserver.Eventually(t, "a controller", testserver.Answers("http://"+c.Web+"/-/ready"))
		out, err := exec.Command("env", slices.Concat(c.Env, c.Command[:1], command, []string{"--timeout=1m"})...).CombinedOutput()
		if err != nil || !regexp.MustCompile("checkout|users").Match(out) {
			t.Errorf("%v: %v\n%s", command, err, out)
		}
	}
	testserver.Eventually(t, "the pin to reach the shared agent", func() bool { return !check() })

	secure := &tls.Config{RootCAs: x509.NewCertPool(), NextProtos: []string{"h2"}}
	secure.RootCAs.AddCert(m.Pair(t, "flyball-ca").Leaf)
	conn, err := tls.Dial("tcp", controllers[0].Etcd, secure)
	testkit.Must(t, err)
	defer conn.Close()
	if _, err := conn.Read(make([]byte, 1)); err == nil || !strings.Contains(err.Error(), "certificate required") {
		t.Errorf("a client with no certificate: %v", err)
	}
	secure = secure.Clone()
	secure.Certificates = []tls.Certificate{m.Pair(t, "flyball-agent-etcd")}
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{controllers[0].Etcd}, TLS: secure, Logger: zap.NewNop()})
	testkit.Must(t, err)
	defer client.Close()
	if _, err := client.Put(t.Context(), "/flyball/control/settings/checkout", "{}"); !errors.Is(err, rpctypes.ErrPermissionDenied) {
		t.Errorf("an agent that writes a setting: %v", err)
	}
}

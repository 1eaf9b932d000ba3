package commands

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/flyball/flyball/internal/testkit"
	"github.com/flyball/flyball/internal/testserver"
)

// Every secret in these tests holds this word.
const secret = "sesame"

const secretPolicies = `
policies:
  - {name: checkout, rate: 100/s, adapt: {p99: 200ms, min_rate: 50/s, max_rate: 500/s}}
  - {name: users, rate: 0/s, key: caller, scope: instance, exceptions: [{key: vip-sesame-key, exempt: true}]}
`

// site is how to reach servers that demand TLS and a password.
type site struct {
	webFlag, clientFile string
	client              *http.Client
}

func newSite(t *testing.T) *site {
	certs := testserver.NewCerts(t)
	hash, err := bcrypt.GenerateFromPassword([]byte(secret), bcrypt.MinCost)
	testkit.Must(t, err)
	return &site{
		webFlag: "--web.config.file=" + testkit.File(t, fmt.Sprintf(
			"{tls_server_config: {cert_file: %q, key_file: %q}, basic_auth_users: {ops: %q}}", certs.CertFile, certs.KeyFile, hash)),
		clientFile: testkit.File(t, fmt.Sprintf(
			"{tls_config: {ca_file: %q}, basic_auth: {username: ops, password_file: %q}}", certs.CAFile, testkit.File(t, secret))),
		client: &http.Client{Transport: &http.Transport{TLSClientConfig: certs.TLS(), DisableKeepAlives: true}},
	}
}

func (s *site) get(url string) (status int, page string) {
	response, err := s.client.Get(url)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, fmt.Sprint(response.Header) + string(body)
}

// pages checks that each path needs TLS and the password, and returns what they show.
func (s *site) pages(t *testing.T, addr string, paths ...string) (all string) {
	t.Helper()
	testserver.Eventually(t, addr+" to answer", func() bool { status, _ := s.get("https://" + addr); return status != 0 })
	for _, path := range paths {
		for start, want := range map[string]int{
			"http://": http.StatusBadRequest, "https://": http.StatusUnauthorized, "https://ops:not-sesame@": http.StatusUnauthorized,
			"https://ops:sesame@": http.StatusOK,
		} {
			status, page := s.get(start + addr + path)
			if all += page; status != want && (start != "http://" || status != 0) {
				t.Errorf("%s%s%s gave %d, want %d", start, addr, path, status, want)
			}
		}
	}
	return all
}

func TestWebConfigGuardsBothProgramsAndNoSecretLeaks(t *testing.T) {
	// It stands for a Prometheus or an agent that is failing, since errors are where URLs get quoted.
	broken := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	t.Cleanup(broken.Close)
	source := strings.Replace(broken.URL, "//", "//sesame-user:sesame@", 1) + "/?token=sesame"
	for _, flag := range []string{"--prometheus.url", "--scrape.target"} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			s, file := newSite(t), testkit.File(t, secretPolicies)
			etcd := testserver.StartEtcd(t)
			login := []string{"--log.level=debug", "--etcd.endpoints=" + etcd.Addr, "--etcd.user=ops", "--etcd.password-file=" + testkit.File(t, secret)}
			controller, agent := testserver.FreeAddr(t), testserver.FreeAddr(t)
			stopController := start(t, "controller",
				append([]string{"run", "--config.file", file, s.webFlag, "--web.listen-address", controller, flag, source}, login...)...)
			stopAgent := start(t, testserver.Program(t, "agent"), append(login, "--config.file", file, s.webFlag, "--web.listen-address="+agent)...)
			testserver.Eventually(t, "the failure to show", func() bool {
				_, page := s.get("https://ops:sesame@" + controller + "/api/v1/policies")
				return strings.Contains(page, "EOF") && strings.Contains(page, `"current": true`)
			})

			shown := s.pages(t, agent, "/metrics", "/-/ready", "/v1/check?policy=users&key=vip-sesame-key")
			_, refusal := s.get("https://ops:sesame@" + agent + "/v1/check?policy=users&key=other-sesame-key")
			shown += refusal + s.pages(t, controller, "/", "/?policy=users", "/?policy=checkout", "/metrics", "/api/v1/policies", "/api/v1/history")
			for _, command := range []string{"status", "status --json", "history", "history --json", "check " + file + " --diff"} {
				output, err := exec.Command("controller", append(strings.Fields(command+" --timeout=1m"), login...)...).CombinedOutput()
				testkit.Must(t, err)
				shown += string(output)
			}
			for line := range strings.Lines(shown + stopAgent() + stopController()) {
				if strings.Contains(line, secret) {
					t.Errorf("a secret is in: %s", line)
				}
			}
		})
	}
}

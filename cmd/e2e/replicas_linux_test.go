//go:build peers

package e2e

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/cmd/e2e/testbed"
	"mcpx.dev/mcpx/isolate/enginetest/kube"
	"mcpx.dev/mcpx/isolate/suite"
	"mcpx.dev/mcpx/isolate/testkit"
)

const replicasConfig = `{"isolate": "kubernetes", "mcpServers": {
  "t": {"command": "/var/lib/mcpx/testserver", "mcpx": {"scope": "session", "max": 200, "confine": false}},
  "family": {"command": "/var/lib/mcpx/testserver", "mcpx": {"scope": "parent-session", "max": 200, "confine": false}},
  "confined": {"command": "/var/lib/mcpx/testserver"}}}`

const replicasPolicy = `version: 1
quotas: {instances: 200}
rules:
  - {name: private, tools: [t.count], label: private}
  - {name: no-leaks, tools: [t.echo], when: '"private" in labels', effect: deny}
  - {name: asks, tools: [t.delete], effect: ask, approvers: ["group:oncall"]}
`

// fleet is a caller of the brokers, through the proxy.
type fleet struct {
	*testbed.Bed
	t     *testing.T
	token string
	tls   http.RoundTripper
}

func replicasCaller(t *testing.T, name string, flags ...string) *fleet {
	made := kube.Ctl(t, append([]string{"exec", "broker-1", "--", "mcpx", "--json", "token", "create", name}, flags...)...)
	pem, _ := os.ReadFile(kube.Certificate)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(pem)
	f := &fleet{Bed: testbed.New(t), t: t, token: testbed.Decode[api.NewToken](t, made).Secret, tls: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	f.Env = append(f.Env, "MCPX_DAEMON_ENDPOINT="+kube.Endpoint, "MCPX_TOKEN="+f.token, "SSL_CERT_FILE="+kube.Certificate)
	return f
}

func (f *fleet) RoundTrip(r *http.Request) (*http.Response, error) {
	r.Header.Set("Authorization", "Bearer "+f.token)
	return f.tls.RoundTrip(r)
}

// send is a plain HTTP client, which follows no refusal. With no body it is a GET.
func (f *fleet) send(path, body string, header ...string) (status int, text string) {
	request, _ := http.NewRequest(http.MethodGet, kube.Endpoint+path, strings.NewReader(body))
	if body != "" {
		request.Method = http.MethodPost
	}
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	reply, err := f.RoundTrip(request)
	if err != nil {
		return 0, err.Error()
	}
	defer reply.Body.Close()
	all, _ := io.ReadAll(reply.Body)
	return reply.StatusCode, string(all)
}

// count checks how many calls a session's instance has had, and that it is told of no move.
func (f *fleet) count(session string, want int, body string, header ...string) {
	f.t.Helper()
	status, text := f.send("/v1/call", `{"tool": "t.count"`+body+`}`, header...)
	if status != http.StatusOK || !strings.Contains(text, fmt.Sprintf(`{"n":%d}`, want)) || strings.Contains(text, "replica was lost") {
		f.t.Fatalf("%s, wanting call %d: %d %s", session, want, status, text)
	}
}

func (f *fleet) prints(want string, args ...string) {
	f.t.Helper()
	if out := f.Run(args...); !strings.Contains(out.Stdout+out.Stderr, want) {
		f.t.Errorf("mcpx %.200q gave %+v, want %q", args, out, want)
	}
}

func replicas(t *testing.T) {
	if out, err := exec.Command("cp", testkit.Program(t, "broker/testserver"), kube.Volume).CombinedOutput(); err != nil {
		t.Fatal(err, out)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(kube.Try("", "logs", "--selector=app in (broker, proxy)", "--prefix", "--tail=12"))
		}
	})
	kube.AwaitReplicas(t, 3)
	f := replicasCaller(t, "agent")

	home := map[string]string{}
	for i := range 100 {
		session := fmt.Sprint("session ", i)
		f.count(session, 1, "", api.HeaderSession, session)
		f.count(session, 2, fmt.Sprintf(`, "session": %q`, session))
		f.prints(`"n":3`, "call", "t.count", "{}", "--session", session, "--output=structured")
	}
	for _, replica := range []string{"broker-0", "broker-1", "broker-2"} {
		_, text := f.send("/v1/status", "", api.HeaderReplica, replica)
		instances := testbed.Decode[api.StatusReply](t, text).Instances
		for _, instance := range instances {
			home[instance.Holder] = replica
		}
		if len(instances) < 10 {
			t.Fatalf("%s has only %d sessions", replica, len(instances))
		}
	}
	if listed := testbed.Decode[[]api.Session](t, f.Must("session", "list", "--json")); len(listed) != 100 || len(home) != 100 {
		t.Fatalf("%d sessions are listed, and %d have an instance", len(listed), len(home))
	}
	f.routes()
	f.overMCP()
	f.scripts()
	f.prints(`"confine": false`, "call", "confined.count", "{}")
	f.loseReplica(home)
}

// routes covers the sessions that the proxy cannot place by itself.
func (f *fleet) routes() {
	long := fmt.Sprintf(`{"text": %q}`, strings.Repeat("x", 100_000))
	if status, text := f.send("/v1/call", `{"tool": "t.count", "args": `+long+`, "session": "far"}`); status != http.StatusMisdirectedRequest {
		f.t.Errorf("with the session beyond the proxy's sight: %d %s", status, text)
	}
	f.prints(`"n":1`, "call", "t.count", long, "--session=far", "--output=structured")
	f.count("far", 2, `, "session": "far"`)
	if status, text := f.send("/v1/call", `{"tool": "t.count", "session": "far"}`, api.HeaderReplica, "broker-0"); status != http.StatusMisdirectedRequest {
		f.t.Errorf("with a replica of the caller's choice: %d %s", status, text)
	}

	env := f.Env
	for parent := "far"; len(parent) < 9; parent += "+" { // each is the child of the last, and so inherits the label
		count := func(want int, server, session string) {
			f.prints(fmt.Sprintf(`"n":%d`, want), "call", server+".count", "{}", "--session", session, "--output=structured")
		}
		f.Env = append(slices.Clip(env), "MCPX_PARENT_SESSION_ID="+parent)
		f.prints("no-leaks", "call", "t.echo", "{}", "--session", parent+"+")
		count(1, "t", parent+"+")
		count(1, "family", parent+"+")
		f.Env = env
		count(2, "t", parent+"+")
		count(2, "family", parent)
	}
	f.prints("released", "session", "release", "far")
	f.count("far", 1, `, "session": "far"`)

	pinned := replicasCaller(f.t, "pinned", "--session=one")
	for i := range 4 {
		pinned.prints(fmt.Sprintf(`"n":%d`, i+1), "call", "t.count", "{}", fmt.Sprint("--session=", i), "--output=structured")
	}
	kube.Ctl(f.t, "exec", "broker-0", "--", "mcpx", "token", "revoke", "pinned")
	pinned.prints("revoked", "call", "t.count", "{}")
}

func replicasAnswer(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
	return &mcp.ElicitResult{Action: "accept", Content: testbed.Object{"name": "Ada"}}, nil
}

func (f *fleet) overMCP() {
	for _, version := range []string{serveOld, serveStateless} {
		for round := range 4 {
			options := &mcp.ClientOptions{ElicitationHandler: replicasAnswer}
			session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, options).Connect(f.t.Context(),
				&mcp.StreamableClientTransport{Endpoint: kube.Endpoint + "/mcp", HTTPClient: &http.Client{Transport: f}}, &mcp.ClientSessionOptions{ProtocolVersion: version})
			if err != nil {
				f.t.Fatal(err)
			}
			a, count := agent{session, f.t}, fmt.Sprintf(`{"tool": "t.count", "session": "child %d"}`, round)
			a.want("call", count, `"n":1`)
			a.want("call", count, `"n":2`)
			a.want("call", `{"tool": "t.interview"}`, "Ada")
			named, err := a.CallTool(f.t.Context(), &mcp.CallToolParams{Meta: mcp.Meta{"dev.mcpx/session": version}, Name: "mcpx_call", Arguments: testbed.Object{"tool": "t.count"}})
			if err != nil || !strings.Contains(serveText(named), fmt.Sprintf(`"n":%d`, round+1)) {
				f.t.Fatalf("in %s, connection %d to one named session gave %v, %v", version, round, named, err)
			}
			session.Close()
		}
	}
}

// scripts has brokers start pods of their own.
func (f *fleet) scripts() {
	made := f.Exec(`return (await artifact("note.txt", "kept")).id`)
	if !made.OK || made.Backend != "kubernetes" {
		f.t.Fatalf("on %s: %s", made.Backend, made.Error)
	}
	for _, replica := range []string{"broker-0", "broker-1", "broker-2"} {
		if _, text := f.send("/v1/artifacts/"+made.Artifacts[0].ID, "", api.HeaderReplica, replica); text != "kept" {
			f.t.Errorf("%s gives the artifact as %s", replica, text)
		}
	}
	f.prints("note.txt", "artifact", "list")
	if _, text := f.send("/v1/runs/script?run="+made.RunID, ""); !strings.Contains(text, "note.txt") {
		f.t.Errorf("the script is recalled as %s", text)
	}
}

func (f *fleet) loseReplica(home map[string]string) {
	const doomed = "broker-2" // which scaling down takes
	t, approver := f.t, replicasCaller(f.t, "approver", "--groups=oncall")
	var victim string
	for victim = range home {
		if home[victim] == doomed {
			break
		}
	}
	f.Value(`await state.set("k", "v")`, "--session", victim)
	owned := func() bool {
		return strings.Contains(kube.Ctl(t, "get", "pods", "--selector=app=run", "--output=jsonpath={..ownerReferences[*].name}"), doomed)
	}
	testbed.Eventually(t, "it owns a spare pod", owned)
	sleeping := f.Start(f.Command("call", "t.sleep", `{"ms": 100000}`, "--session", victim))
	parked := f.Start(f.Command("call", "t.delete", "{}", "--session", victim))
	var waiting []api.Approval
	listed := func() bool {
		waiting = testbed.Decode[[]api.Approval](t, approver.Must("approvals", "list", "--json"))
		return len(waiting) == 1
	}
	watch := approver.Command("approvals", "list", "--watch", "--json")
	arrivals, _ := watch.StdoutPipe()
	if err := watch.Start(); err != nil {
		t.Fatal(err)
	}
	line, _ := bufio.NewReader(arrivals).ReadString('\n')
	if _, _ = watch.Process.Kill(), watch.Wait(); !strings.Contains(line, "."+doomed) {
		t.Fatalf("the watch gave %q", line)
	}
	testbed.Eventually(t, "the other is sent", func() bool { return f.Must("audit", "log", "--tool=t.sleep", "--json") != "" })

	kube.Ctl(t, "scale", "statefulset/broker", "--replicas=2")
	kube.Await(t, func() error {
		if _, text := f.send("/v1/health", "", api.HeaderReplica, doomed); !strings.Contains(text, "finishing its runs") {
			return errors.New("it is not draining: " + text)
		}
		return nil
	})
	if !listed() {
		t.Fatal("a draining replica's approval is not listed")
	}
	approver.Must("approvals", "approve", waiting[0].ID)
	if out := parked(); out.Code != 0 {
		t.Errorf("a run did not outlast the drain: %+v", out)
	}

	// The test's PID namespace holds only this cluster.
	pid, err := strconv.Atoi(filepath.Base(suite.Find("--replica=" + doomed + "\x00")))
	if err != nil || syscall.Kill(pid, syscall.SIGKILL) != nil {
		t.Fatal("cannot kill the broker")
	}
	if out := sleeping(); out.Code != api.ExitUnavailable || !strings.Contains(out.Stderr, "calls may have been made") {
		t.Errorf("the run that was cut short gave %+v", out)
	}
	kube.AwaitReplicas(t, 2)
	expectMoved := func(othersCount int) {
		for session, replica := range home {
			if replica == doomed {
				// Its label is from a call on the lost replica.
				_, text := f.send("/v1/call", `{"tool": "t.echo"}`, api.HeaderSession, session)
				if !strings.Contains(text, "no-leaks") || !strings.Contains(text, "replica was lost") {
					t.Fatalf("%s kept no label, or got no notice: %s", session, text)
				}
				f.count(session, 1, "", api.HeaderSession, session)
			} else {
				f.count(session, othersCount, "", api.HeaderSession, session)
			}
		}
	}
	expectMoved(4)
	if got := f.Value(`return state.get("k")`, "--session", victim); got != `"v"` {
		t.Errorf("its state is now %s", got)
	}
	if sent := f.Must("audit", "log", "--tool=t.sleep", "--type=call", "--json"); strings.Count(sent, "\n") != 1 {
		t.Errorf("the call that was cut short has these records:\n%s", sent)
	}
	kube.Ctl(t, "exec", "broker-0", "--", "mcpx", "audit", "verify")
	testbed.Eventually(t, "its pods are gone", func() bool { return !owned() })

	kube.Ctl(t, "scale", "statefulset/broker", "--replicas=3")
	kube.AwaitReplicas(t, 3)
	expectMoved(5)
}

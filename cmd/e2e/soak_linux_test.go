package e2e

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/cmd/e2e/testbed"
	"mcpx.dev/mcpx/isolate/testkit"
)

var soakRuns = flag.Int("soak", 1500, "how many runs TestSoak makes; make soak gives 100,000")

const (
	soakSessions = 200
	soakHolders  = 8 // the sessions that have a server of their own
	soakClients  = 16
	soakSeed     = 20270102
)

type soak struct {
	*testbed.Bed
	client    *http.Client
	next      atomic.Int64
	succeeded sync.Map // the ids of calls that a script saw answered
	outcomes  sync.Map // how runs ended ► *atomic.Int64
}

// Promises 6, 7 and 8, under load: hostile scripts throughout, and in the first half servers and the broker are killed.
func TestSoak(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Install(testkit.Program(t, "broker/testserver"), "testserver")
	marks, temp := filepath.Join(b.Project, "marks"), filepath.Dir(b.Write("tmp/.keep", ""))
	server := func(settings testbed.Object) testbed.Object {
		return testbed.Object{"command": filepath.Join(b.Bin, "testserver"), "env": testbed.Object{"MARKS": marks}, "mcpx": settings}
	}
	b.Servers(testbed.Object{"shared": server(testbed.Object{}), "own": server(testbed.Object{"scope": "session", "max": soakHolders})})
	b.Env = append(b.Env, "TMPDIR="+temp)
	s := &soak{Bed: b, client: b.HTTP()}
	total := int64(*soakRuns)

	stopKilling := s.killAtRandom(total / 40)
	s.runUntil(total / 2)
	stopKilling()
	s.runUntil(total * 5 / 8)
	early := s.settled()
	s.runUntil(total)
	late := s.settled()
	t.Logf("at 5/8: %v; at the end: %v", early, late)
	s.outcomes.Range(func(outcome, n any) bool {
		t.Logf("%s: %d", outcome, n.(*atomic.Int64).Load())
		return true
	})
	// Spare containers come and go, each with its descriptors and goroutines.
	for series, slack := range map[string]float64{"process_open_fds": 100, "go_goroutines": 100, "go_memstats_heap_inuse_bytes": 16 << 20} {
		if early[series] == 0 || late[series] > early[series]+slack {
			t.Errorf("%s went from %v to %v", series, early[series], late[series])
		}
	}

	s.checkMarks(marks, total)
	b.Must("audit", "verify")
	b.Must("stop")
	testbed.Eventually(t, "no process is left", func() bool { return len(soakProcesses(b.Bin)) == 0 })
	if mounts, _ := os.ReadFile("/proc/self/mountinfo"); strings.Contains(string(mounts), filepath.Dir(b.Home)) {
		t.Error("a mount was left behind")
	}
	b.Must("artifact", "list") // what a killed broker left is swept at a start
	testbed.Eventually(t, "no temporary directory is left", func() bool {
		left, _ := filepath.Glob(temp + "/*/*")
		return len(left) == 0
	})
}

func (s *soak) runUntil(last int64) {
	var clients sync.WaitGroup
	for range soakClients {
		clients.Go(func() {
			for n := s.next.Add(1); n <= last && !s.T.Failed(); n = s.next.Add(1) {
				counter, _ := s.outcomes.LoadOrStore(s.run(n), new(atomic.Int64))
				counter.(*atomic.Int64).Add(1)
			}
		})
	}
	clients.Wait()
}

// run makes the nth run, checks what came of it, and says how it ended.
func (s *soak) run(n int64) string {
	random := rand.New(rand.NewPCG(soakSeed, uint64(n)))
	session, server := random.IntN(soakSessions), "shared"
	if session < soakHolders {
		server = "own"
	}
	id, who := fmt.Sprint("call-", n), fmt.Sprint("session-", session)
	options := api.Options{Session: who, Args: []string{id, who}}
	script := `const got = await ` + server + `.mark({id: args[0], who: args[1]}); `
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var limit string
	switch hostile := random.IntN(40); hostile {
	case 0, 1, 2:
		limit = []string{"cpu", "memory", "output"}[hostile]
		options.Limits = map[string]api.Amount{limit: []api.Amount{"20ms", "16MiB", "16KiB"}[hostile]}
		script += []string{`for (;;) {}`, `for (const all = []; ; ) all.push(new Uint8Array(1 << 20).fill(1))`, `for (;;) console.log(args[0].repeat(50))`}[hostile]
	case 3:
		script += `await shared.sleep({ms: 600000})`
		defer time.AfterFunc(time.Duration(random.IntN(30))*time.Millisecond, cancel).Stop()
	case 4, 5:
		script += `await state.set("who", args[1]); return {...got, state: await state.get("who")}`
	default:
		script += `return {...got, state: await state.get("who") ?? args[1]}`
	}

	body, _ := json.Marshal(api.ExecRequest{Source: script, Options: options})
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://mcpx/v1/exec", strings.NewReader(string(body)))
	var result api.Result
	reply, err := s.client.Do(request)
	if err == nil {
		defer reply.Body.Close()
		err = json.NewDecoder(reply.Body).Decode(&result)
	}
	var value struct{ ID, Before, State string }
	switch failure := result.Failure; {
	case ctx.Err() != nil:
		return "cancelled"
	case err != nil:
		s.Run("artifact", "list") // starts the next broker
		return "lost its broker"
	case failure != nil && failure.Kind == api.KindTool && len(result.Calls) > 0:
		return "lost its server"
	case failure != nil && (limit == "" || failure.Limit != limit):
		s.T.Errorf("run %d, expecting %q: %s", n, limit, failure.Text())
	case failure != nil:
		return "limit " + limit
	case json.Unmarshal(result.Result, &value) != nil || value.ID != id || value.State != who || server == "own" && value.Before != "" && value.Before != who:
		s.T.Errorf("run %d of %s got %s", n, who, result.Result)
	}
	s.succeeded.Store(id, nil)
	return "ok"
}

// killAtRandom kills a server or the broker about once in so many runs.
func (s *soak) killAtRandom(every int64) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var killer sync.WaitGroup
	killer.Go(func() {
		random := rand.New(rand.NewPCG(soakSeed, 0))
		for kills, at := 0, every; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
			if s.next.Load() < at {
				continue
			}
			var status api.StatusReply
			if json.Unmarshal([]byte(s.Run("status", "--json").Stdout), &status) != nil || len(status.Instances) == 0 {
				continue
			}
			victim := status.Instances[random.IntN(len(status.Instances))].PID
			if kills++; kills%3 == 0 {
				victim = status.PID
			}
			if slices.Contains(soakProcesses(s.Bin), victim) {
				_ = syscall.Kill(victim, syscall.SIGKILL)
			}
			at = s.next.Load() + every/2 + random.Int64N(every)
		}
	})
	return func() { cancel(); killer.Wait() }
}

// settled gives the broker's own figures once no run is left.
func (s *soak) settled() map[string]float64 {
	testbed.Eventually(s.T, "no run is left", func() bool { return len(s.Status().Runs) == 0 })
	reply, err := s.client.Get("http://mcpx/metrics")
	if err != nil {
		s.T.Fatal(err)
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(reply.Body)
	figures := map[string]float64{}
	for _, match := range regexp.MustCompile(`(?m)^(process_open_fds|go_goroutines|go_memstats_heap_inuse_bytes) (\S+)$`).FindAllStringSubmatch(string(text), -1) {
		figures[match[1]], _ = strconv.ParseFloat(match[2], 64)
	}
	return figures
}

// checkMarks holds what the servers saw against the audit log and the scripts.
func (s *soak) checkMarks(path string, runs int64) {
	text, _ := os.ReadFile(path)
	recorded, seen := map[string]bool{}, map[string]bool{}
	for _, id := range regexp.MustCompile(`call-\d+`).FindAllString(s.Must("audit", "log", "--json", "--type=call"), -1) {
		recorded[id] = true
	}
	for id := range strings.FieldsSeq(string(text)) {
		if seen[id] || !recorded[id] {
			s.T.Errorf("%s: repeated %t, recorded %t", id, seen[id], recorded[id])
		}
		seen[id] = true
	}
	var answered int64
	for id := range s.succeeded.Range {
		if answered++; !seen[id.(string)] {
			s.T.Errorf("%s was answered, yet no server saw it", id)
		}
	}
	if answered < runs/3 {
		s.T.Errorf("only %d of %d runs succeeded", answered, runs)
	}
}

// soakProcesses lists the live processes of the programs in a directory.
func soakProcesses(dir string) (pids []int) {
	links, _ := filepath.Glob("/proc/[0-9]*/exe")
	for _, link := range links {
		if program, _ := os.Readlink(link); strings.HasPrefix(program, dir+"/") {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(link)))
			pids = append(pids, pid)
		}
	}
	return pids
}

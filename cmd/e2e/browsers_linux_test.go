//go:build peers

package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"mcpx.dev/mcpx/cmd/e2e/testbed"
	"mcpx.dev/mcpx/isolate/testkit"
)

// browsersOffline keeps Chromium to the pages of the test.
var browsersOffline = []string{
	"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-background-networking", "--disable-component-update", "--disable-quic",
}

// browsersChrome is chrome-devtools-mcp with nothing said about scopes or profiles.
func browsersChrome(t *testing.T, flags ...string) testbed.Object {
	args := append(flags, "--executablePath="+testkit.Peer(t, "chromium"), "--no-usage-statistics", "--no-performance-crux")
	for _, flag := range browsersOffline {
		args = append(args, "--chromeArg="+flag)
	}
	return testbed.Object{"command": testkit.Peer(t, "chrome-devtools-mcp"), "args": args, "env": testbed.Object{"CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS": "1"}}
}

// browsersIfRoot gives the flag that turns Chrome's sandbox off, which only root needs.
func browsersIfRoot(flag string) []string {
	if os.Geteuid() == 0 {
		return []string{flag}
	}
	return nil
}

func browsersPage(t *testing.T) string {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<!doctype html><title>page</title>") }))
	t.Cleanup(site.Close)
	return site.URL
}

// browsersUnder gives the command line of each process under pid, by pid.
func browsersUnder(pid int) map[int]string {
	found := map[int]string{}
	for size := -1; size != len(found); {
		size = len(found)
		stats, _ := filepath.Glob("/proc/[0-9]*/stat")
		for _, file := range stats {
			stat, _ := os.ReadFile(file)
			var state string
			var parent int
			_, _ = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent)
			if _, known := found[parent]; known || parent == pid {
				child, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
				line, _ := os.ReadFile(filepath.Dir(file) + "/cmdline")
				found[child] = strings.ReplaceAll(string(line), "\x00", " ")
			}
		}
	}
	return found
}

func browsersProfiles(processes map[int]string) (profiles []string) {
	for _, line := range processes {
		if match := regexp.MustCompile(`--user-data-dir=(\S+)`).FindStringSubmatch(line); match != nil && !slices.Contains(profiles, match[1]) {
			profiles = append(profiles, match[1])
		}
	}
	return profiles
}

func browsersGone(t *testing.T, processes map[int]string) {
	t.Helper()
	for pid, line := range processes {
		testbed.Eventually(t, line+" is gone", func() bool { // a zombie has no command line
			now, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
			return len(now) == 0
		})
	}
	for _, profile := range browsersProfiles(processes) {
		testbed.Eventually(t, profile+" is gone", func() bool { _, err := os.Stat(profile); return os.IsNotExist(err) })
	}
}

const (
	browsersWrite = `() => { document.cookie = "who=%[1]s; max-age=999"; window.who = "%[1]s"; return 1 }`
	browsersRead  = `() => "[" + document.cookie + "|" + window.who + "]"`
)

// Promises 6 and 8.
func TestPeerFourSessionsHaveFourBrowsersAndAFifthWaits(t *testing.T) {
	chrome := browsersChrome(t, append(browsersIfRoot("--chromeArg=--no-sandbox"), "--headless")...)
	chrome["mcpx"] = testbed.Object{"startTimeout": "10s"}
	b, page := testbed.New(t).Servers(testbed.Object{"chrome": chrome}), browsersPage(t)
	open := fmt.Sprintf(`await chrome.navigate_page({pageId: 1, url: %q})`, page)
	evaluate := func(session, function string) string {
		return b.Value(fmt.Sprintf(`await chrome.evaluate_script({pageId: 1, function: %q})`, function), "--session", session)
	}
	sessions := []string{"s1", "s2", "s3", "s4"}
	for _, session := range sessions {
		b.Value(open, "--session", session)
		poolsExpect(t, evaluate(session, browsersRead), "[|undefined]")
		evaluate(session, fmt.Sprintf(browsersWrite, session))
	}
	refused := b.Start(b.Command("exec", "--session", "s5", open))
	for _, session := range slices.Concat(sessions, sessions) {
		poolsExpect(t, evaluate(session, browsersRead), fmt.Sprintf("[who=%[1]s|%[1]s]", session))
	}
	poolsExpect(t, refused(), "Code:1", `"max" allows 4`, "waited 10s", "mcpx session release s")

	status := b.Status()
	if profiles := browsersProfiles(browsersUnder(status.PID)); len(profiles) != 4 {
		t.Errorf("the profiles are %v", profiles)
	}
	first := browsersUnder(status.Instances[0].PID)
	b.Must("session", "release", status.Instances[0].Holder)
	browsersGone(t, first)
	b.Value(open, "--session", "s5")
	poolsExpect(t, evaluate("s5", browsersRead), "[|undefined]")
	poolsExpect(t, evaluate("s4", browsersRead), "[who=s4|s4]")

	running := b.Start(b.Command("exec", "await new Promise(r => setTimeout(r, 100000))"))
	testbed.Eventually(t, "a script runs", func() bool { return len(b.Status().Runs) == 1 })
	all := browsersUnder(status.PID)
	if err := syscall.Kill(status.PID, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	poolsExpect(t, running(), "Code:69")
	browsersGone(t, all)
	after := b.Exec(open, "--session", "s4")
	poolsExpect(t, after, "OK:true", "with an earlier broker")
}

func TestPeerPlaywrightSessionsAreApart(t *testing.T) {
	b, page := testbed.New(t), browsersPage(t)
	offline := b.Write("playwright.json", fmt.Sprintf(`{"browser": {"launchOptions": {"args": ["%s"]}}}`, strings.Join(browsersOffline, `", "`)))
	args := append(browsersIfRoot("--no-sandbox"), "--headless", "--executable-path="+testkit.Peer(t, "chromium"), "--config="+offline)
	b.Servers(testbed.Object{"pw": testbed.Object{"command": testkit.Peer(t, "playwright-mcp"), "args": args}})
	for _, session := range []string{"a", "b"} {
		b.Value(fmt.Sprintf(`await pw.browser_navigate({url: %q}); await pw.browser_evaluate({function: %q})`, page, fmt.Sprintf(browsersWrite, session)), "--session", session)
	}
	for _, session := range []string{"a", "b"} {
		poolsExpect(t, b.Value(fmt.Sprintf(`await pw.browser_evaluate({function: %q})`, browsersRead), "--session", session), fmt.Sprintf("[who=%[1]s|%[1]s]", session))
	}
	all := browsersUnder(b.Status().PID)
	if profiles := browsersProfiles(all); len(profiles) != 2 {
		t.Errorf("the profiles are %v", profiles)
	}
	b.Must("stop")
	browsersGone(t, all)
}

func TestPeerABrowserThatCannotStartSaysWhy(t *testing.T) {
	b := testbed.New(t).Servers(testbed.Object{
		"headed":    browsersChrome(t, browsersIfRoot("--chromeArg=--no-sandbox")...),
		"sandboxed": browsersChrome(t, "--headless"),
	})
	poolsExpect(t, b.Run("call", "headed.list_pages", "{}"), "Code:1", "there is no display")
	want := []string{"Code:0"}
	if os.Geteuid() == 0 {
		want = []string{"Code:1", "mcpx is running as root"}
	}
	poolsExpect(t, b.Run("call", "sandboxed.list_pages", "{}"), want...)
}

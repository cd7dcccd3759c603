package catalog

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/config"
)

// resolve gives the real name that a script's name leads to, or else the error and its hint.
func (w *world) resolve(t *testing.T, namespace, name string) string {
	_, tool, err := w.Resolve(t.Context(), namespace, name)
	if err != nil {
		return err.Error() + "\n" + api.AsFailure(err, api.KindTool).Hint
	}
	return tool.Name
}

func TestNamesAreNeverMistaken(t *testing.T) {
	names := []string{"API-get-user", "3d", "delete", "then", "list-items", "list_items", "a-b", "a.b", "__proto__"}
	rapid.Check(t, func(rt *rapid.T) {
		server := &config.Server{Namespace: "s"}
		listing := &api.Listing{Tools: named(rapid.Permutation(names).Draw(rt, "order")...)}
		x := newOffer(&Cache{}, cacheKey{}, listing, time.Time{}).index(server)
		want := map[string]string{"API_get_user": "API-get-user", "_3d": "3d", "delete_": "delete"}
		for _, name := range names {
			want[name] = name
		}
		for written, name := range want {
			if tool := x.find(written); tool == nil || tool.Name != name || x.find(tool.member) != tool {
				rt.Fatalf("%s gave %+v", written, tool)
			}
		}
		if tool := x.find("a_b"); tool != nil {
			rt.Fatalf("a_b gave %s", tool.Name)
		}
	})
}

func TestWrongNamesTeach(t *testing.T) {
	w := newWorld(t)
	w.add("git-hub", named("list_issues", "create_issue", "merge_pull_request", "get_user", "a-b", "a.b")...)
	w.add("fetch", named("get")...)
	w.add("never-listed", named("create_issue")...)
	wantContains(t, w.resolve(t, "git_hub", "issueCreate"), `git_hub has no tool "issueCreate"`, "nearest tools:\n  git_hub.create_issue({id: string})\n")
	wantContains(t, w.resolve(t, "git_hub", "a_b"), "more than one", `git_hub["a-b"](`, `git_hub["a.b"](`)
	wantContains(t, w.resolve(t, "fetch", "got"), "tools.fetch.get(")
	wantContains(t, w.resolve(t, "github", "create_issue"), `no namespace "github"`, "nearest first: git_hub,", "git_hub.create_issue(")
	wantContains(t, w.resolve(t, "", "create_issue"), "namespace.tool", "git_hub.create_issue(")
	w.wantAsked(t, "never-listed", 0)
	for _, name := range []string{"git_hub.a.b", "git-hub.a.b", `tools.git_hub["a.b"]`} {
		if got := w.resolve(t, "", name); got != "a.b" {
			t.Errorf("%s gave %s", name, got)
		}
	}
}

func TestHiddenTools(t *testing.T) {
	w := newWorld(t)
	w.add("s", named("list_items", "list-items", "drop_table")...).Tools = []string{"list-items", "drop_table"}
	wantContains(t, w.resolve(t, "s", "list_items"), "has no tool", "drop_table")

	w.Visible, w.VisibleKey = func(_ *config.Server, tool *api.Tool) bool { return tool.Name != "drop_table" }, "strict"
	if got := w.resolve(t, "s", "drop_table"); got != "drop_table" {
		t.Errorf("a denied tool must reach policy, got %s", got)
	}
	types, _ := w.Types(t.Context(), []string{"s"}, TypeScript)
	for _, text := range []string{
		types, w.resolve(t, "s", "drop_tabel"), w.Overview(t.Context(), 0, ""), w.Client(t.Context(), ""),
		fmt.Sprint(w.Search(t.Context(), "drop table items", 0, nil)),
	} {
		if wantContains(t, text, "list-items"); strings.Contains(text, "drop_table") || strings.Contains(text, "list_items") {
			t.Errorf("a hidden tool shows in:\n%s", text)
		}
	}
	if _, err := w.Types(t.Context(), []string{"s.drop_table"}, TypeScript); err == nil {
		t.Error("a hidden tool was described")
	}
}

func TestSearch(t *testing.T) {
	w := newWorld(t)
	w.add("fs", named("read_media_file", "read_file", "listDirectories", "getHTTPStatus")...)
	w.add("github", api.Tool{Name: "list_issues"}, api.Tool{Name: "create_issue"}, api.Tool{Name: "run_query", Description: "Searches the warehouse."})
	w.add("jira", api.Tool{Name: "create_issue"}, api.Tool{Name: "tenki", Description: "天気を調べる"})
	w.add("hub", api.Tool{Name: "pull_request_stacks_list", Description: "List pull request stacks"}, api.Tool{Name: "pulls_list", Description: "List pull requests"})
	scripts := []api.Script{{Name: "weekly-report", Description: "Summarise the sprint."}}
	for query, want := range map[string]string{
		"read a file": "fs.read_file", "readFiles": "fs.read_file", "directory": "fs.listDirectories", "http statuses": "fs.getHTTPStatus",
		"creating Jira issues": "jira.create_issue", "GitHub create_issue": "github.create_issue", "queries": "github.run_query",
		"list pull requests": "hub.pulls_list", "wareh": "github.run_query", "天気": "jira.tenki", "sprint reports": ".weekly-report",
	} {
		if found := w.Search(t.Context(), query, 1, scripts).Items; len(found) != 1 || found[0].Namespace+"."+found[0].Tool != want {
			t.Errorf("%q found %v, want %s", query, found, want)
		}
	}
	if found := w.Search(t.Context(), "zebra", 0, scripts).Items; len(found) != 0 {
		t.Errorf("found %v", found)
	}
}

func TestTypes(t *testing.T) {
	w := newWorld(t)
	w.add("s", append(named("get-one", "other"), api.Tool{
		Name: "now", Description: "The time. */ alert(1)", InputSchema: json.RawMessage(`{"properties":{}}`), OutputSchema: json.RawMessage(`{"type":"string"}`),
	})...).Prelude = "Ids are slugs.\nNot numbers."
	got, err := w.Types(t.Context(), []string{"s.get_one", "s.now", "s.get-one"}, TypeScript)
	want := `// Ids are slugs.
// Not numbers.
declare const s: {
  get_one(args: {id: string}): Promise<any>;
  /** The time. *\/ alert(1) */
  now(): Promise<string>;
};
`
	if got != want || err != nil {
		t.Errorf("got %v:\n%s", err, got)
	}
}

func bytesAsGiven(result json.RawMessage) json.RawMessage { return result }

func TestObservedShapes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.add("s", named("get")...)
		types := func() string {
			text, _ := w.Types(t.Context(), []string{"s"}, TypeScript)
			return text
		}
		wantContains(t, types(), "Promise<any>")
		_, tool, _ := w.Resolve(t.Context(), "s", "get")
		for _, result := range []string{`{"id":7,"name":"Ann"}`, `{"id":8}`, `{"id":9,"unsampled":true}`} {
			tool.Observe([]byte(result), bytesAsGiven)
			synctest.Wait()
		}
		const want = "Promise</* observed */ {id: number, name?: string}>"
		wantContains(t, types(), want)
		w.restart()
		wantContains(t, types(), want)
		w.Principal = "uid:2"
		wantContains(t, types(), "Promise<any>")
	})
}

func TestOverviewIsFair(t *testing.T) {
	w := newWorld(t)
	for name, n := range map[string]int{"huge": 500, "large": 100, "small": 2} {
		w.add(name, manyTools(0, n)...)
	}
	text := w.Overview(t.Context(), 1000, "")
	huge, large := strings.Count(text, "\nhuge."), strings.Count(text, "\nlarge.")
	if len(text) > 1000*bytesPerToken || len(text) < 800*bytesPerToken || strings.Count(text, "\nsmall.") != 2 || max(huge-large, large-huge) > 1 {
		t.Errorf("%d bytes:\n%s", len(text), text)
	}
	wantContains(t, w.Overview(t.Context(), 1, ""), "// huge (500 tools)\n// and 500 more", "// large (100 tools)", "// small (2 tools)")
	last := w.listings["huge"].Tools[499].Name
	wantContains(t, w.Overview(t.Context(), 300, last), "huge."+last+"(")
}

func TestChanges(t *testing.T) {
	w := newWorld(t)
	server := w.add("s", named("same", "edited", "gone")...)
	since := strings.Fields(w.Overview(t.Context(), 0, ""))[2]
	w.restart()
	if got, err := w.Changes(t.Context(), since); got != "// catalog "+since+"\n// no changes\n" {
		t.Errorf("got %q, %v", got, err)
	}
	w.listings["s"] = &api.Listing{Tools: append(named("same", "new"), api.Tool{Name: "edited"})}
	w.Cache.Invalidate(w.Principal, server)
	got, _ := w.Changes(t.Context(), since)
	if want := []string{"+ s.new_({id: string})", "~ s.edited(any)", "- s.gone", ""}; !slices.Equal(strings.Split(got, "\n")[1:], want) || strings.Contains(got, since) {
		t.Errorf("got:\n%s", got)
	}
	w.Principal = "uid:2"
	if _, err := w.Changes(t.Context(), since); err == nil {
		t.Error("another principal's version was known")
	}
}

func TestPythonTypes(t *testing.T) {
	w := newWorld(t)
	w.add("s", api.Tool{
		Name: "find", Description: `Finds """ things.`,
		InputSchema:  json.RawMessage(`{"properties":{"n":{"type":"integer","description":"How many."},"by":{"enum":["a",true,null]}},"required":["n"]}`),
		OutputSchema: json.RawMessage(`{"items":{"properties":{"id":{"type":"string"}}}}`),
	}, api.Tool{Name: "pass", InputSchema: json.RawMessage(`{"properties":{"from":{"type":"number"}},"required":["from"]}`)})
	got, _ := w.Types(t.Context(), []string{"s"}, Python)
	want := `# await tools.s.NAME(...)
async def find(*, n: int, by: Literal["a", True] | None = ...) -> list[s_FindResult]:
    """Finds \"\"\" things.
    n: How many. """
# tools.s["pass"]
async def pass_(**args: Unpack[s_PassArgs]) -> Any:
    """ """
s_FindResult = TypedDict("s_FindResult", {
    "id": NotRequired[str],
})
s_PassArgs = TypedDict("s_PassArgs", {
    "from": float,
})
`
	if got != want {
		t.Errorf("got:\n%s", got)
	}
}

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"mcpx.dev/mcpx/cmd/e2e/testbed"
	"mcpx.dev/mcpx/isolate/testkit"
)

// docsPages gives the text of each page of the manual, by its path.
func docsPages(t *testing.T) map[string]string {
	paths, _ := filepath.Glob(filepath.Join(testkit.Checkout(), "docs", "*.md"))
	pages := map[string]string{}
	for _, path := range append(paths, filepath.Join(testkit.Checkout(), "README.md"), filepath.Join(testkit.Checkout(), "docs/skill/SKILL.md")) {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[path] = string(text)
	}
	return pages
}

func docsBlocks(page, language string) (blocks []string) {
	for _, match := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```").FindAllStringSubmatch(page, -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	pages := docsPages(t)
	for path, page := range pages {
		for _, link := range regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`).FindAllStringSubmatch(page, -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			heading := regexp.MustCompile(`(?im)^#+ \W*` + strings.ReplaceAll(link[2], "-", `\W+`) + `\W*$`)
			if _, err := os.Stat(target); err != nil || link[2] != "" && !heading.MatchString(pages[target]) {
				t.Errorf("%s: %s leads nowhere", filepath.Base(path), link[0])
			}
		}
	}
}

func TestTheManualsExamplesRun(t *testing.T) {
	t.Parallel()
	b := testbed.New(t).Servers(testbed.Object{"shop": testbed.Object{"command": testkit.Program(t, "docs/examples/shop")}})
	pages, ran := docsPages(t), 0
	shown := docsBlocks(pages[filepath.Join(testkit.Checkout(), "README.md")], "text")[0]
	if printed := b.Must("run", filepath.Join(testkit.Checkout(), "docs/examples/shop/overdue.ts")); printed != shown {
		t.Errorf("the README's example printed:\n%s", printed)
	}
	for path, page := range pages {
		for _, script := range docsBlocks(page, "ts") {
			if strings.Contains(script, "await tools.shop.") {
				b.Value(script)
				ran++
			}
		}
		// Commands cannot all be run, but their verbs and flags must exist.
		for _, command := range regexp.MustCompile(`(?m)^(?:\S+=\S+ )*mcpx ([a-z]+)( [a-z]+\b)?([^#|\n]*)`).FindAllStringSubmatch(strings.Join(docsBlocks(page, "sh"), ""), -1) {
			help := b.Run(strings.Fields(command[1] + command[2] + " --help")...)
			flags, _, _ := strings.Cut(command[3], " -- ")
			for _, flag := range append(regexp.MustCompile(` --[a-z-]+`).FindAllString(flags, -1), "Usage:") {
				if !strings.Contains(help.Stdout, flag) {
					t.Errorf("%s: %s: no %s", filepath.Base(path), command[0], flag)
				}
			}
		}
	}
	if ran < 3 {
		t.Errorf("only %d scripts were found", ran)
	}
}

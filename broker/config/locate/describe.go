package locate

import (
	"bufio"
	"io"
	"os"
	"strings"

	"mcpx.dev/mcpx/broker/api"
)

// DescribedScripts is Scripts, with each one's first line of comment as its description.
func DescribedScripts(origin api.Origin) []api.Script {
	scripts := append([]api.Script{}, Scripts(origin)...)
	for i := range scripts {
		scripts[i].Description = firstComment(scripts[i].Path)
	}
	return scripts
}

func firstComment(path string) string {
	// A link could lead to a file that is no script, and nobody's to quote.
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	for lines := bufio.NewScanner(io.LimitReader(file, 2048)); lines.Scan(); {
		line := strings.TrimSpace(strings.TrimPrefix(lines.Text(), "\ufeff"))
		text := strings.TrimLeft(line, `/*#"`)
		if line != "" && text == line {
			break // code
		}
		text = strings.TrimSpace(strings.TrimRight(text, `/*"`))
		if text != "" && !strings.HasPrefix(line, "#!") && !strings.HasPrefix(text, "mcpx:") {
			return text
		}
	}
	return ""
}

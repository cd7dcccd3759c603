package main

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// MANY_TOOLS asks for that many further tools, to measure discovery by.
func init() {
	verbs := strings.Fields("list get create update delete search merge close export")
	nouns := strings.Fields("issue user file invoice message branch ticket order report comment page")
	many, _ := strconv.Atoi(os.Getenv("MANY_TOOLS"))
	for i := range many {
		tool(fmt.Sprintf("%s_%s_%d", verbs[i%len(verbs)], nouns[i%len(nouns)], i),
			`"id":{"type":"string","description":"Which one."},"fields":{"type":"array","items":{"type":"string"},"description":"What to include."}`,
			func(context.Context, none) (result, error) { return text("done"), nil })
	}
}

package main

import (
	"context"
	"os"
	"sync"
)

func init() {
	// mark leaves a trace of each call that outlives the server, and says who called before.
	var mu sync.Mutex
	var last string
	tool("mark", "", func(_ context.Context, args struct{ ID, Who string }) (result, error) {
		mu.Lock()
		defer mu.Unlock()
		marks, err := os.OpenFile(os.Getenv("MARKS"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
		if err != nil {
			return nil, err
		}
		defer marks.Close()
		before := last
		last = args.Who
		_, err = marks.WriteString(args.ID + "\n")
		return structured(map[string]string{"id": args.ID, "before": before}), err
	})
}

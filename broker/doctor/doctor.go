// Package doctor finds out what works on a broker's host by trying it, and says how to fix the rest.
package doctor

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/broker/call"
	"mcpx.dev/mcpx/broker/run"
	"mcpx.dev/mcpx/broker/upstream/process"
)

// Doctor examines one broker.
type Doctor struct {
	Runner     *run.Runner
	Supervisor *process.Supervisor
	Self       string // path of mcpxd
	NoCgroups  error  // why the broker has no cgroup of its own, if it has none

	probing sync.Mutex // no quota counts the program that tries confinement
}

// Request is who asks for what.
type Request struct {
	api.DoctorRequest
	Caller api.Caller
	Origin api.Origin
	// Admin may see how the broker is set up. Others see what their own runs would show them.
	Admin bool
}

// visit is one examination.
type visit struct {
	*Doctor
	Request
	snapshot *call.Snapshot // nil when config or policy does not load, or is left out
}

// Examine makes every check that it can: one that fails does not stop the others.
func (d *Doctor) Examine(ctx context.Context, request Request) api.Diagnosis {
	v := &visit{Doctor: d, Request: request}
	var setUp []api.Check
	if !v.HostOnly {
		setUp = v.setUp(ctx)
	}
	container, backend := v.container(ctx)
	host := []api.Check{container, v.confinement(ctx), v.cgroup()}
	return api.Diagnose(slices.Concat(host, v.limits(cmp.Or(backend, d.Runner.Containers.Default)), setUp))
}

func skipped(topic, why string) api.Check {
	return api.Check{Topic: topic, Status: api.CheckSkipped, Detail: why}
}

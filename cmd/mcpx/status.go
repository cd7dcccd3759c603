package main

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"mcpx.dev/mcpx/broker/api"
)

func init() {
	verb(groupOperate, &cobra.Command{
		Use:   "status",
		Short: "Show the broker, its runs, and who holds each server",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			status, running, err := doIfRunning(cmd, api.Status, api.None{})
			if err != nil {
				return err
			}
			if !running {
				status = api.StatusReply{Runs: []api.ActiveRun{}, Instances: []api.Instance{}}
			}
			return show(status, func() error { return printStatus(status) })
		},
	})
}

func printStatus(status api.StatusReply) error {
	if !status.Running {
		_, err := fmt.Fprintln(stdout, "no broker is running; the next command that needs one starts it")
		return err
	}
	fmt.Fprintf(stdout, "broker %s, pid %d, up %s, on %s\nwarm containers: %d\n", status.Version, status.PID, age(status.Started), status.Socket, status.Warm)
	runs := [][]string{{"RUN", "USER", "SESSION", "CALLS", "AGE"}}
	for _, run := range status.Runs {
		runs = append(runs, []string{run.ID, run.Caller.User, cmp.Or(run.Caller.Session, "-"), fmt.Sprint(run.Calls), age(run.Started)})
	}
	instances := [][]string{{"SERVER", "STATE", "SCOPE", "HOLDER", "PID", "CALLS", "AGE"}}
	for _, in := range status.Instances {
		instances = append(instances, []string{in.Server, in.State, cmp.Or(in.Scope, "-"), cmp.Or(in.Holder, "-"), strconv.Itoa(in.PID), fmt.Sprint(in.Calls), age(in.Started)})
	}
	for _, table := range [][][]string{runs, instances} {
		if len(table) > 1 {
			fmt.Fprintln(stdout)
			if err := printTable(table); err != nil {
				return err
			}
		}
	}
	return nil
}

func age(since time.Time) string { return time.Since(since).Round(time.Second).String() }

// Package bench measures mcpx beside its peers, in one run and in turns, and reports ratios.
// make bench runs it; docs/benchmarks.md has the figures.
package bench

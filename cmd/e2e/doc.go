// Package e2e tests the installed programs from outside. testdata holds a testscript file for each topic.
package e2e

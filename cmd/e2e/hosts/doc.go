// Package hosts tests what make dist builds, as it is installed: from an archive, from a clone, by the GitHub Action,
// and from the .deb under systemd. Whatever would change a host happens in a virtual machine with no network.
package hosts

package keyring

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
)

// Routes gives the paths by which a program could read the session's keyring: its files, the
// sockets that lead to it, and systemd's, which starts programs that see those. abstract is
// set if the session bus also has a socket with no path.
func Routes() (paths []string, abstract bool) {
	run := cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), fmt.Sprint("/run/user/", os.Getuid()))
	home, _ := os.UserHomeDir()
	data := cmp.Or(os.Getenv("XDG_DATA_HOME"), filepath.Join(home, ".local/share"))
	paths = []string{run + "/bus", run + "/keyring/control", run + "/systemd/private", data + "/keyrings", data + "/kwalletd"}
	if os.Geteuid() == 0 {
		paths = append(paths, "/run/dbus/system_bus_socket", "/run/systemd/private")
	}
	for setting := range strings.FieldsFuncSeq(os.Getenv("DBUS_SESSION_BUS_ADDRESS"), func(r rune) bool { return strings.ContainsRune(":,;", r) }) {
		if path, ok := strings.CutPrefix(setting, "path="); ok {
			path, _ = url.PathUnescape(path)
			paths = append(paths, path)
		}
		abstract = abstract || strings.HasPrefix(setting, "abstract=")
	}
	return paths, abstract
}

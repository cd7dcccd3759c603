// Package identity names the user behind a uid.
package identity

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	subids "github.com/moby/sys/user"

	"mcpx.dev/mcpx/broker/api"
)

// How long a change to a user's groups may go unseen.
const freshFor = 5 * time.Second

// Directory remembers what the user database said. The zero value is ready.
type Directory struct {
	mu      sync.Mutex
	since   time.Time
	callers map[int]func() (api.Caller, error)
}

// Caller names a uid. A subordinate id is its owner, so that a user namespace makes no new
// principals. A uid that nobody knows goes by its number.
func (d *Directory) Caller(uid int) (api.Caller, error) {
	d.mu.Lock()
	if time.Since(d.since) > freshFor {
		d.since, d.callers = time.Now(), map[int]func() (api.Caller, error){}
	}
	if d.callers[uid] == nil {
		d.callers[uid] = sync.OnceValues(func() (api.Caller, error) { return lookUp(uid) })
	}
	found := d.callers[uid]
	d.mu.Unlock()
	return found()
}

func lookUp(uid int) (api.Caller, error) {
	id := strconv.Itoa(uid)
	if account, err := user.LookupId(id); err == nil {
		return fromFiles(account)
	}
	if uid != os.Geteuid() {
		ranges, _ := subids.ParseSubIDFile("/etc/subuid")
		if at := slices.IndexFunc(ranges, func(r subids.SubID) bool { return int64(uid) >= r.SubID && int64(uid) < r.SubID+r.Count }); at >= 0 {
			return fromNameService(ranges[at].Name, uid)
		}
	}
	return fromNameService(id, uid)
}

func fromFiles(account *user.User) (api.Caller, error) {
	caller := api.Caller{Principal: "uid:" + account.Uid, User: account.Username}
	ids, err := account.GroupIds()
	for _, id := range ids {
		if group, err := user.LookupGroupId(id); err == nil {
			caller.Groups = append(caller.Groups, group.Name)
		}
	}
	return caller, err
}

// fromNameService asks id(1), since a static program cannot load the modules for LDAP and its kin.
func fromNameService(nameOrID string, uid int) (api.Caller, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	ask := func(flags string) []string {
		out, _ := exec.CommandContext(ctx, "/usr/bin/id", flags, "--", nameOrID).Output()
		return strings.Split(string(bytes.TrimSuffix(out, []byte{0})), "\x00")
	}
	caller := api.Caller{Principal: "uid:" + strconv.Itoa(uid), User: strconv.Itoa(uid)}
	if number := ask("-uz")[0]; number != "" {
		caller = api.Caller{Principal: "uid:" + number, User: ask("-unz")[0], Groups: ask("-Gnz")}
	}
	return caller, ctx.Err() // a user whose groups are not known could dodge a rule for one
}

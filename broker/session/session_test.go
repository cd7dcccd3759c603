package session

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"mcpx.dev/mcpx/broker/api"
	"mcpx.dev/mcpx/limits"
)

func open(t *rapid.T, store *Store, caller api.Caller) *Session {
	session, err := store.Open(caller, "run")
	if err != nil {
		t.Fatal(err)
	}
	return session
}

func TestStateIsEachSessionsOwnBoundedMap(t *testing.T) {
	// Room for three values, each of which has the least cost.
	const room, limit = 3, 3 * leastCost / valuesPerSession
	callers := rapid.SampledFrom([][2]string{{"a", "s"}, {"a", "../s"}, {"b", "s"}})
	keys := rapid.SampledFrom([]string{"", "k", "K", "../k", "a\nb"})
	dir := t.TempDir
	rapid.Check(t, func(t *rapid.T) {
		store, model := NewStore(dir()), map[[2]string]map[string]string{}
		who := callers.Draw(t, "caller")
		session := open(t, store, api.Caller{Principal: who[0], Session: who[1]})
		for step := range rapid.IntRange(1, 12).Draw(t, "steps") {
			if model[who] == nil {
				model[who] = map[string]string{}
			}
			want, key := model[who], keys.Draw(t, "key")
			var err error
			switch rapid.IntRange(0, 5).Draw(t, "action") {
			default:
				if err = session.Set(key, []byte(strconv.Itoa(step)), limit); want[key] != "" || len(want) < room {
					want[key] = strconv.Itoa(step)
				} else if _, full := errors.AsType[*limits.Exceeded](err); full {
					err = nil
				}
			case 4:
				delete(want, key)
				err = session.Set(key, nil, 0)
			case 5:
				session.Close()
				who = callers.Draw(t, "caller")
				session, want = open(t, store, api.Caller{Principal: who[0], Session: who[1]}), model[who]
			}
			value, getErr := session.Get(key)
			has, keysErr := session.Keys()
			if err := errors.Join(err, getErr, keysErr); err != nil || string(value) != want[key] || !slices.Equal(has, slices.Sorted(maps.Keys(want))) {
				t.Fatalf("%q is %q among %q, want %q: %v", key, value, has, want, err)
			}
		}
	})
}

func TestASessionNeverShedsItsOwnLabelOrItsParents(t *testing.T) {
	names, dir := rapid.SampledFrom([]string{"a", "b", "c"}), t.TempDir
	rapid.Check(t, func(t *rapid.T) {
		store, had := NewStore(dir()), map[string][]string{}
		for range rapid.IntRange(1, 4).Draw(t, "runs") {
			caller := api.Caller{Principal: "me", Session: names.Draw(t, "session"), Parent: rapid.OneOf(rapid.Just(""), names).Draw(t, "parent")}
			session := open(t, store, caller)
			err := session.Label([]string{caller.Session}, false)
			has := session.Labels()
			session.Close()
			if want := union(append(had[caller.Session], caller.Session), had[caller.Parent]); err != nil || !slices.Equal(union(has, want), has) {
				t.Fatalf("%+v has %q, want %q among them: %v", caller, has, want, err)
			}
			had[caller.Session] = has
		}
	})
}

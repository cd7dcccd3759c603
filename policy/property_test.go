package policy

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"

	"cel.dev/cel-go/common/types"
	"pgregory.net/rapid"
)

func pick(t *rapid.T, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }

var anyRules = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) string {
	return "{tools: " + pick(t, `"*"`, "a.*", "a.x", `"*.y"`, "[b.x, a.y]") +
		pick(t, "", "", ", when: args.n > 1", ", when: has(args.n)", `, when: tool == "x"`, `, when: '"l" in labels'`, `, when: vars.v == "1"`) +
		pick(t, ", effect: allow", ", effect: allow, max: 1", ", effect: deny", ", effect: ask", ", effect: ask, approvers: group:g", ", label: l", ", max: 2") + "}"
}), 0, 5)

func fileOf(head string, rules []string) string {
	return head + "\nrules: [" + strings.Join(rules, ",\n") + "]"
}

func anyHead(t *rapid.T) string {
	return pick(t, "", "default: allow", "default: ask", "default: deny") + pick(t, "", "\nvars: {v: 1}", "\nvars: {v: 2}")
}

func anyCall(t *rapid.T) (tool, args string) {
	return pick(t, "a.x", "a.y", "b.x", "b.y"), pick(t, `{}`, `{"n": 1}`, `{"n": 2}`, `{"n": "x"}`)
}

func approvers(d Decision) (sets []string) {
	for _, ask := range d.Asks {
		sets = append(sets, strings.Join(ask.Approvers, ","))
	}
	slices.Sort(sets)
	return sets
}

// Both policies see the same history: the calls that the narrower one let through.
func TestAddingALayerNeverAllowsMore(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var texts []string
		for range rapid.IntRange(1, 4).Draw(t, "layers") {
			texts = append(texts, fileOf(anyHead(t), anyRules.Draw(t, "rules")))
		}
		narrower := layered(texts...)
		without, with := layered(texts[:len(texts)-1]...).NewRun(), narrower.NewRun()
		var labelsWithout, labelsWith []string
		for range 10 {
			tool, args := anyCall(t)
			after := decide(with, tool, args, labelsWith...)
			if after.Effect == Deny {
				continue
			}
			before := decide(without, tool, args, labelsWithout...)
			dropped := slices.ContainsFunc(approvers(before), func(set string) bool { return !slices.Contains(approvers(after), set) })
			if before.Effect.stricter(after.Effect) || dropped || narrower.AlwaysDenied(toolNamed(tool)) {
				t.Fatalf("%s %s: %+v became %+v", tool, args, before, after)
			}
			labelsWithout, labelsWith = append(labelsWithout, before.Labels...), append(labelsWith, after.Labels...)
		}
	})
}

func TestRuleOrderNeverMatters(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		head, rules := anyHead(t), anyRules.Draw(t, "rules")
		one, other := layered(fileOf(head, rules)).NewRun(), layered(fileOf(head, rapid.Permutation(rules).Draw(t, "order"))).NewRun()
		var labels []string
		for range 10 {
			tool, args := anyCall(t)
			a, b := decide(one, tool, args, labels...), decide(other, tool, args, labels...)
			if a.Effect != b.Effect || !slices.Equal(approvers(a), approvers(b)) || !slices.Equal(a.Labels, b.Labels) {
				t.Fatalf("%s %s: %+v, but %+v", tool, args, a, b)
			}
			labels = append(labels, a.Labels...)
		}
	})
}

func TestANumberIsReadByItsValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`-?(0|[1-9][0-9]{0,21})(\.[0-9]{0,3}0{1,22}1?)?([eE][+-]?[0-2]?[0-9])?`).Draw(t, "number")
		exact, _ := new(big.Rat).SetString(text)
		value, err := number(text)
		if exact.IsInt() && (exact.Num().IsInt64() || exact.Num().IsUint64()) {
			if err != nil || fmt.Sprint(value.Value()) != exact.Num().String() {
				t.Fatalf("got %v, %v", value, err)
			}
		} else if nearest, _ := exact.Float64(); err == nil && (exact.IsInt() || value != types.Double(nearest)) {
			t.Fatalf("got %v", value)
		}
	})
}

func FuzzPolicy(f *testing.F) {
	f.Add(manual, `{"force": [1e2, {"a": null}]}`)
	f.Add("limits: &a {cpu: 1s}\nquotas: {host: *a}", `{}`)
	f.Fuzz(func(t *testing.T, text, args string) {
		p, err := new(Loader).Load(Request{Files: []File{{Name: "p.yaml", Text: []byte(text)}}, Script: text})
		if err != nil {
			return
		}
		tool := toolNamed("git.push")
		if d, err := p.NewRun().Decide(Call{Tool: tool, Args: []byte(args)}); (err != nil || p.AlwaysDenied(tool)) && d.Effect != Deny {
			t.Errorf("got %+v", d)
		}
	})
}

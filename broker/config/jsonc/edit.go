package jsonc

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// Edits splice the text, so every comment and space outside the member stays as it was.

// Bytes is the document's text.
func (d *Document) Bytes() []byte { return d.text }

// At follows a path of member names.
func (d *Document) At(path ...string) Node {
	n := d.Root()
	for _, name := range path {
		n = n.Get(name)
	}
	return n
}

// Set returns the document with a JSON value at path, making the objects on the way.
func (d *Document) Set(path []string, value []byte) (*Document, error) {
	parent, name := d.At(path[:len(path)-1]...), path[len(path)-1]
	key := hujson.String(name)
	if !parent.Exists() {
		return d.Set(path[:len(path)-1], slices.Concat([]byte("{"), key, []byte(":"), value, []byte("}")))
	}
	if parent.Kind() != '{' {
		return nil, parent.Errorf("%q must be an object, in { }", parent.Name)
	}
	members := parent.value.Value.(*hujson.Object).Members
	outer, step, newline := d.indentAt(parent.value.StartOffset), "  ", "\n"
	if top := d.root.Value.(*hujson.Object).Members; len(top) > 0 {
		step = cmp.Or(d.indentAt(top[0].Name.StartOffset), step)
	}
	if bytes.Contains(d.text, []byte("\r\n")) {
		newline = "\r\n"
	}
	var indented bytes.Buffer
	if err := json.Indent(&indented, value, outer+step, step); err != nil {
		return nil, err
	}
	text := strings.ReplaceAll(indented.String(), "\n", newline)
	if at := indexOf(members, name); at >= 0 {
		return d.splice(edit{members[at].Value.StartOffset, members[at].Value.EndOffset, text})
	}

	brace := parent.value.EndOffset - 1
	end := len(bytes.TrimRight(d.text[:brace], " \t\r\n"))
	added := edit{end, brace, newline + outer + step + string(key) + ": " + text}
	var comma edit
	if last := len(members) - 1; last >= 0 && commaAfter(members, last) >= 0 {
		added.text += ","
	} else if last >= 0 {
		comma = edit{members[last].Value.EndOffset, members[last].Value.EndOffset, ","}
	}
	added.text += newline + outer
	return d.splice(comma, added)
}

// Remove returns the document without the member at path, if it has one.
func (d *Document) Remove(path []string) (*Document, error) {
	if !d.At(path...).Exists() {
		return d, nil
	}
	members := d.At(path[:len(path)-1]...).value.Value.(*hujson.Object).Members
	at := indexOf(members, path[len(path)-1])
	start, end := members[at].Name.StartOffset, members[at].Value.EndOffset
	var before, after edit
	switch comma := commaAfter(members, at); {
	case comma == end:
		end++
	case comma >= 0:
		after = edit{comma, comma + 1, ""}
	case at > 0: // strict JSON must not be left with a trailing comma
		comma = commaAfter(members, at-1)
		before = edit{comma, comma + 1, ""}
	}
	lineStart := len(bytes.TrimRight(d.text[:start], " \t"))
	lineEnd := len(d.text) - len(bytes.TrimLeft(d.text[end:], " \t\r"))
	if d.text[lineStart-1] == '\n' && d.text[lineEnd] == '\n' {
		start, end = lineStart, lineEnd+1
	}
	return d.splice(before, edit{start, end, ""}, after)
}

// Rewrite returns the document with some of its scalars, given in the order of the text, turned into these strings.
func (d *Document) Rewrite(scalars []Node, texts []string) (*Document, error) {
	edits := make([]edit, len(scalars))
	for i, n := range scalars {
		edits[i] = edit{n.value.StartOffset, n.value.EndOffset, string(hujson.String(texts[i]))}
	}
	return d.splice(edits...)
}

func indexOf(members []hujson.ObjectMember, name string) int {
	return slices.IndexFunc(members, func(member hujson.ObjectMember) bool { return nameOf(member) == name })
}

// commaAfter is the offset of the comma that follows a member, or -1.
func commaAfter(members []hujson.ObjectMember, at int) int {
	value := members[at].Value
	if at == len(members)-1 && value.AfterExtra == nil {
		return -1
	}
	return value.EndOffset + len(value.AfterExtra)
}

func (d *Document) indentAt(offset int) string {
	line := d.text[bytes.LastIndexByte(d.text[:offset], '\n')+1:]
	return string(line[:len(line)-len(bytes.TrimLeft(line, " \t"))])
}

// edit replaces a range of the text. The zero edit changes nothing.
type edit struct {
	start, end int
	text       string
}

// splice applies edits that are in the order of the text.
func (d *Document) splice(edits ...edit) (*Document, error) {
	text := slices.Clone(d.text)
	for _, e := range slices.Backward(edits) {
		text = slices.Replace(text, e.start, e.end, []byte(e.text)...)
	}
	return Parse(d.Path, text)
}

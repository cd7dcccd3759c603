package api

import "testing"

func TestIdentifier(t *testing.T) {
	for name, want := range map[string]string{
		"list_items": "list_items", "API-get-user": "API_get_user", "3d": "_3d", "delete": "delete_",
		"then": "then", "$ref": "$ref", "café.menu": "caf__menu", "": "_",
	} {
		if got := Identifier(name); got != want {
			t.Errorf("Identifier(%q) = %q, want %q", name, got, want)
		}
	}
}

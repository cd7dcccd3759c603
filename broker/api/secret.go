package api

import "time"

// The operations on stored secrets. None gives a value back.
var (
	SecretSet    = Op[SecretRequest, Secret]{Method: "POST", Path: "/v1/secrets/set", Summary: "Store a secret"}
	SecretList   = Op[None, []Secret]{Method: "GET", Path: "/v1/secrets", Summary: "List your own and the shared secrets, without their values"}
	SecretRemove = Op[SecretRequest, None]{Method: "POST", Path: "/v1/secrets/remove", Summary: "Remove a secret"}

	SharedSecretSet    = Op[SecretRequest, Secret]{Method: "POST", Path: "/v1/secrets/shared/set", Summary: "Store a secret for every user", Admin: true}
	SharedSecretRemove = Op[SecretRequest, None]{Method: "POST", Path: "/v1/secrets/shared/remove", Summary: "Remove a shared secret", Admin: true}
)

// SecretRequest names a secret, and to store one gives its value.
type SecretRequest struct {
	Name  string `json:"name"`
	Value string `json:"value,omitempty"`
}

// Secret describes a stored secret.
type Secret struct {
	Name    string    `json:"name"`
	Shared  bool      `json:"shared"`
	Place   string    `json:"place"` // keyring or file
	Updated time.Time `json:"updated"`
}
